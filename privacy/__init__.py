"""Plans, accounts, clipping and noise."""
