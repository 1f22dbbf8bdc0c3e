"""Aggregation rules: pure functions over an (n, d) tensor of updates."""
