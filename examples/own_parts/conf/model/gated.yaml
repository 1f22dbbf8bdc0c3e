# One gated hidden layer
_target_: my_model.gated
width: 16
recipe:
  plain: {lr: 0.1, epochs: 2, batch_size: 32}
  private: {lr: 0.5, epochs: 3, batch_size: 128, clip: 1.0}
