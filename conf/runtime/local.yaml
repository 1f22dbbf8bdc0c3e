# All sites in this process, side by side on its cores
_target_: hedgerow.runtime.local.local
name: local
workers: null
