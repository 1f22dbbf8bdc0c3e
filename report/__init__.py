"""Draw a run."""
