"""Measurements on public data sets. Each module runs as `python -m experiments.NAME --data DIR`."""
