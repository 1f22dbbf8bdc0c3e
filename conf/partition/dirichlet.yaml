# Label skew: each class is spread over the sites by Dirichlet(alpha)
_target_: hedgerow.data.partitions.dirichlet
name: dirichlet
alpha: 0.5
