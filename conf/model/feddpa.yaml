# The network of the FedDPA paper
_target_: hedgerow.models.networks.feddpa
name: feddpa
recipe:
  plain: {lr: 0.05, epochs: 1, batch_size: 32}
  private: {lr: 3.0, epochs: 1, batch_size: 128, clip: 1.0, noise_limit: 0.4, average: 0.2}
