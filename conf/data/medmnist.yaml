# @package _global_
# Any 2D MedMNIST set: data.subset=NAME downloads it, data.path=FILE.npz reads it
defaults:
  - override /model: scattering
data:
  _target_: hedgerow.data.medmnist.medmnist
  name: medmnist
  path: null
  subset: null
  size: null
