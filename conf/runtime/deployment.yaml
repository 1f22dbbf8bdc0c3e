# Sites on their own machines, through a Flower SuperLink; see docs/deployment.md
_target_: hedgerow.runtime.deployment.hosting.deployment
name: deployment
consortium: null # the folder that `hedgerow consortium init` made
evaluate: false # true: data=... names the coordinator's own records, on which each round is scored
