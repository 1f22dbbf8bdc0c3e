# Copies the most unusual honest site; sees honest updates
_target_: hedgerow.client.attacks.colluding.mimic
name: mimic
