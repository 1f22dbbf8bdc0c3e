# Sends the global model back without training
_target_: hedgerow.client.attacks.weights.free_rider
name: free_rider
deviation: 1.0e-4
