# Never answers
_target_: hedgerow.client.attacks.weights.silent
name: silent
