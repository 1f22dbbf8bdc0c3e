# Drops the f most central and the f most distant updates
_target_: hedgerow.strategies.distance_trimmed_mean
name: distance_trimmed_mean
