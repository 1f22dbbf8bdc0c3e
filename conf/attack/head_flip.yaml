# Multiplies the last layer
_target_: hedgerow.client.attacks.weights.head_flip
name: head_flip
factor: -100.0
