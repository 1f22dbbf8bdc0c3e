# Sends broken bytes, of another kind each round
_target_: hedgerow.client.attacks.weights.malformed
name: malformed
