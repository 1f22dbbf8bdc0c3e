# @package _global_
# Your CSV, TSV, Excel or Parquet files: data.path=FILES data.schema=FILE
data:
  _target_: hedgerow.data.table.table
  name: table
  path: null
  schema: null
  holdout: 0.2
