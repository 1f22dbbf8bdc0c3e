# Sends the opposite of its update
_target_: hedgerow.client.attacks.weights.sign_flip
name: sign_flip
scale: 1.0
