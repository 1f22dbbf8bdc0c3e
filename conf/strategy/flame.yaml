# Keeps the majority cluster, clips it and adds noise
_target_: hedgerow.strategies.flame
name: flame
noise: 0.001
