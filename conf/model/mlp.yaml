# Dense layers
_target_: hedgerow.models.networks.mlp
name: mlp
hidden: [64]
calibration: [centre]
recipe:
  plain: {lr: 0.1, epochs: 3, batch_size: 32}
  private: {lr: 0.5, epochs: 4, batch_size: 256, clip: 1.0, noise_limit: 0.5, average: 0.4}
