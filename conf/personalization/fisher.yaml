# Personal weights under a Fisher mask during training, then as finetune
name: fisher
mask: element
threshold: 0.4
personal_pull: 0.001
shared_pull: 0.0005
noise_ratio: 0.8
prior: true
finetune_epochs: 5
