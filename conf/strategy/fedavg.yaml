# The plain mean; one attacker controls it
_target_: hedgerow.strategies.fedavg
name: fedavg
