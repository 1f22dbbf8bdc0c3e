# Drops the f updates that raise the loss most; needs data at the coordinator
_target_: hedgerow.strategies.fang
name: fang
