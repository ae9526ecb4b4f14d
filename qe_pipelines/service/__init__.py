"""`qe serve`: scores over HTTP, from worker processes that run the same scorer as the batch job."""
