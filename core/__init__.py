"""Parameter layout, errors, randomness and durable files."""
