# Sends a large random model
_target_: hedgerow.client.attacks.weights.untargeted
name: untargeted
eta: 10.0
