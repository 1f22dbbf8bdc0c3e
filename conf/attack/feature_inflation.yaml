# Multiplies the layer before the last
_target_: hedgerow.client.attacks.weights.feature_inflation
name: feature_inflation
factor: 100.0
