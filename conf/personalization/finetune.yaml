# Each site tunes the final model on its own records
name: finetune
mask: none
threshold: 0.4
personal_pull: 0.0
shared_pull: 0.0
noise_ratio: 1.0
prior: true
finetune_epochs: 5
