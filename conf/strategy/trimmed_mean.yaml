# The mean of each coordinate without its f lowest and f highest values
_target_: hedgerow.strategies.trimmed_mean
name: trimmed_mean
