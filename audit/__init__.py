"""Replay a record."""
