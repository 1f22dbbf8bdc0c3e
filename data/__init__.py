"""Readers, schema and partitions."""
