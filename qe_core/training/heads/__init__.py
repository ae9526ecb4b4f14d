"""Training and calibration of heads."""
