# Repeated Krum, then a mean around each coordinate's median
_target_: hedgerow.strategies.bulyan
name: bulyan
