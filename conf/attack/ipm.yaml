# Opposes the honest mean; sees honest updates
_target_: hedgerow.client.attacks.colluding.ipm
name: ipm
strength: tuned
