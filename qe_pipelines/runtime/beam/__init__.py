"""The Beam transform and the in-process runner."""
