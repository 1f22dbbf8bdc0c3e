# The one update closest to its neighbours
_target_: hedgerow.strategies.krum
name: krum
