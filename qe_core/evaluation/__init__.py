"""Metrics, cross-validation folds and significance tests of predictions against labels."""
