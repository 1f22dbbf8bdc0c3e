# ResNet-18, not pretrained; GroupNorm under record-level DP
_target_: hedgerow.models.networks.resnet18
name: resnet18
recipe:
  plain: {lr: 0.01, epochs: 1, batch_size: 32}
  private: {lr: 0.3, epochs: 1, batch_size: 128, clip: 1.0, noise_limit: 0.03, average: 0.2}
