# Equal random shares
_target_: hedgerow.data.partitions.iid
name: iid
