# Goes as far as honest updates are apart; sees honest updates
_target_: hedgerow.client.attacks.colluding.min_max
name: min_max
