"""The feature groups of the built-in models."""
