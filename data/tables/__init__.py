"""From CSV, Excel and Parquet files, under a shared schema, to arrays. Nothing here imports torch."""
