# @package _global_
# Your images, in a folder for each class: data.path=FOLDER
defaults:
  - override /model: scattering
data:
  _target_: hedgerow.data.images.images
  name: images
  path: null
  size: 28
  channels: 3
