# @package _global_
# Personalised record-level DP on MedMNIST; -m sweeps ε over 1, 2, 4 and 8
defaults:
  - override /data: medmnist
  - override /partition: dirichlet
partition:
  alpha: 100
sweep:
  - ["privacy.epsilon=1,2,4,8"]
