# Filters along the direction of most variance
_target_: hedgerow.strategies.caf
name: caf
