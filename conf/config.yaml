defaults:
  - _self_
  - strategy: guarded
  - attack: none
  - privacy: record
  - personalization: finetune
  - partition: iid
  - model: linear
  - data: breast_cancer
  - ledger: embedded
  - runtime: local
  - experiment: null

rounds: 20
sites: null # 10, unless the data name their own sites
seed: 0
out: null # a new folder under runs/
device: auto
cuda_graphs: false
stack: 1
fraction: 1.0 # of the sites, asked in each round
deadline: 3600 # seconds

strategy:
  f: null # the largest value below a third of a round's sites that the rule allows
  before: [] # any of arc, nnm, bucketing, in order
  bucket_size: 2
  weights: uniform

attack:
  count: null # the largest number below a third of the sites
  start: 1
  probability: 1.0

privacy:
  epsilon: 8.0
  delta: 1.0e-5
  clip: null # from the model's recipe
  statistics_share: 0.2
  noise: accounted

data:
  holdout: 0.1
  split: test

ledger:
  keep: all
  key: null
  account: null
  rpc: null
  ipfs: null
  public_plaintext: false
  patience: 60

# Null takes the value from the model's recipe for the chosen privacy.
train:
  optimizer: null
  lr: null
  momentum: null
  epochs: null
  batch_size: null
  noise_limit: null
  views: null
  average: null
