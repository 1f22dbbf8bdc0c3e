"""What a dishonest site can send."""
