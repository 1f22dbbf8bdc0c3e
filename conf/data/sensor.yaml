# @package _global_
# Your time-stamped readings, cut into windows: data.path=FOLDERS data.schema=FILE
defaults:
  - override /model: mlp
data:
  _target_: hedgerow.data.sensor.sensor
  name: sensor
  path: null
  schema: null
  holdout: 0.2
