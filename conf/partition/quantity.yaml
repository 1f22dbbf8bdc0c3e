# Quantity skew: sizes follow Dirichlet(alpha)
_target_: hedgerow.data.partitions.quantity
name: quantity
alpha: 2.0
