# Opposes the sign of each coordinate; sees honest updates
_target_: hedgerow.client.attacks.colluding.fang
name: fang
