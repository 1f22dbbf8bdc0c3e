# @package _global_
# The three figures of the dummy contrastive paper, with ResNet-18; run with -m
defaults:
  - override /data: medmnist
  - override /model: resnet18
  - override /partition: class_mix
  - override /privacy: none
  - override /personalization: none
  - override /strategy: dummy_contrastive
rounds: 200
data:
  holdout: 0
train: {lr: 0.001, batch_size: 20, epochs: 5}
sweep:
  - ["strategy=fedavg,dummy_contrastive"]
  - [&rules "strategy=dummy_contrastive,krum,distance_trimmed_mean,fang", &attacks "attack=targeted,untargeted", attack.count=1, strategy.f=1]
  - [*rules, *attacks, attack.count=2, strategy.f=2]
  - [*rules, *attacks, attack.count=3, strategy.f=3, "partition.alpha=0.01,0.1,1,10,100"]
