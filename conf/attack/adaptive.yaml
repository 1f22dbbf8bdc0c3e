# Rehearses the rule each round, disguised as distinct honest sites; sees honest updates
_target_: hedgerow.client.attacks.adaptive.adaptive
name: adaptive
aim: stall
