# Trains one class towards another, and boosts the update
_target_: hedgerow.client.attacks.poisoning.targeted
name: targeted
source: 1
target: 0
boost: 10.0
