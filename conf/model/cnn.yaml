# A small convolutional network with GroupNorm
_target_: hedgerow.models.networks.cnn
name: cnn
widths: [16, 32, 64]
recipe:
  plain: {lr: 0.05, epochs: 1, batch_size: 32}
  private: {lr: 0.5, epochs: 2, batch_size: 128, clip: 1.0, noise_limit: 0.15, average: 0.2}
