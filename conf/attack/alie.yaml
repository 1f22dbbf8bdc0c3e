# Hides within the honest spread; sees honest updates
_target_: hedgerow.client.attacks.colluding.alie
name: alie
strength: tuned
