# No differential privacy
name: none
