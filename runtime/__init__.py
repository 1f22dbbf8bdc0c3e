"""Plan, run and resume; host the two Flower apps."""
