# Trains on mirrored labels
_target_: hedgerow.client.attacks.poisoning.label_flip
name: label_flip
