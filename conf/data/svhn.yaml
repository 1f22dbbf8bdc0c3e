# @package _global_
# Street View House Numbers, through torchvision; non-commercial use only
defaults:
  - override /model: scattering_grid
data:
  _target_: hedgerow.data.svhn.svhn
  name: svhn
  path: null
