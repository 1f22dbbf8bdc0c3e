# Sends noise
_target_: hedgerow.client.attacks.weights.gaussian
name: gaussian
deviation: 1.0
