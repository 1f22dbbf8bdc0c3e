# Clips each update's difference from the last aggregate
_target_: hedgerow.strategies.centered_clipping
name: centered_clipping
radius: null
iterations: 3
