# Drops the f models whose features on random inputs score worst
_target_: hedgerow.strategies.dummy_contrastive
name: dummy_contrastive
variant: paper
dummies: 20
