# Flower's simulation runtime, on Ray; needs the `simulation` extra
_target_: hedgerow.runtime.simulation.simulation
name: simulation
address: null # of a Ray cluster to join; by default one is started, and stopped afterwards
cpus: null # for each worker
gpus: null # for each worker; by default the workers share all GPUs evenly
ray: null # further arguments of ray.init
