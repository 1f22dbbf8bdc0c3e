# Plants a trigger, boosted to replace the global model
_target_: hedgerow.client.attacks.poisoning.backdoor
name: backdoor
target: 0
boost: null
