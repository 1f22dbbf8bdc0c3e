# Corrupts BatchNorm buffers and calibration statistics
_target_: hedgerow.client.attacks.weights.buffer_poison
name: buffer_poison
size: 100.0
