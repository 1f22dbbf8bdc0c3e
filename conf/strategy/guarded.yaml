# Leaves out sites on evidence gathered over rounds, and clips the rest
_target_: hedgerow.strategies.guarded
name: guarded
