# A linear head on fixed, whitened wavelet and colour features; the best default under DP
_target_: hedgerow.models.networks.scattering
name: scattering
pooling: rings
calibration: [centre, scale, decorrelate]
recipe:
  plain: {lr: 2.0, momentum: 0.9, epochs: 1, batch_size: 64}
  private: {lr: 60.0, momentum: 0.5, epochs: 4, batch_size: 512, clip: 0.3, noise_limit: 6.0, average: 0.4}
