"""What the batch job, the stream and the service share to score rows in a process."""
