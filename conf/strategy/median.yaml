# The median of each coordinate
_target_: hedgerow.strategies.median
name: median
