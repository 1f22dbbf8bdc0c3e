# @package _global_
# FedDPA's recipe, whose nominal ε is no guarantee; -m sweeps it over 1, 2, 4 and 8
defaults:
  - override /data: medmnist
  - override /model: feddpa
  - override /partition: dirichlet
  - override /privacy: client
  - override /personalization: fisher
  - override /strategy: fedavg
rounds: 15
partition:
  alpha: 100
privacy: {noise: feddpa, delta: 0.1, clip: 0.5}
train: {optimizer: adam, lr: 0.001, batch_size: 16, epochs: 3}
# The personal model is the paper's local one: three more epochs, before any clipping or noise.
personalization: {threshold: 0.4, personal_pull: 0.1, shared_pull: 0.05, prior: false, finetune_epochs: 3}
sweep:
  - ["privacy.epsilon=1,2,4,8"]
