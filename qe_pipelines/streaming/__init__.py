"""The stream: micro-batches from a queue, through the batch job's transform, to Parquet or a queue."""
