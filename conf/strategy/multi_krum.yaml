# The mean of the updates closest to their neighbours
_target_: hedgerow.strategies.multi_krum
name: multi_krum
keep: null
