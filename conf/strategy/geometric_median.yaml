# The point with the least sum of distances to the updates
_target_: hedgerow.strategies.geometric_median
name: geometric_median
iterations: 100
