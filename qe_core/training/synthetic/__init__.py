"""Synthetic errors and noise, applied to good translations."""
