# @package _global_
# Privacy, three attackers and the ledger on handwritten digits; no download
defaults:
  - override /attack: untargeted
  - override /personalization: fisher
  - override /data: digits
attack:
  count: 3
