# Logistic or linear regression
_target_: hedgerow.models.networks.linear
name: linear
calibration: [centre]
recipe:
  plain: {lr: 0.2, epochs: 3, batch_size: 32}
  private: {lr: 1.0, epochs: 4, batch_size: 256, clip: 1.0, noise_limit: 1.5, average: 0.4}
