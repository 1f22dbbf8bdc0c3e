# As scattering, for images in which position and orientation matter
defaults:
  - scattering
  - _self_
pooling: grid
