"""Training examples for the cross-encoder: rated translations, synthetic errors and source noise."""
