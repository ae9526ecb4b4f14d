"""Human review: sample posts into a sheet, and turn its annotations into metrics and training data."""
