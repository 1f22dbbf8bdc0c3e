# Each site draws a size and a Dirichlet(alpha) class mix
_target_: hedgerow.data.partitions.class_mix
name: class_mix
alpha: 10.0
smallest: 500
largest: 1000
