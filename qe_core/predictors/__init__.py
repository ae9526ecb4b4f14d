"""Inference for each learner, from plain arrays and without scikit-learn."""
