# No personal models
name: none
mask: none
threshold: 0.4
personal_pull: 0.0
shared_pull: 0.0
noise_ratio: 1.0
prior: false
finetune_epochs: 0
