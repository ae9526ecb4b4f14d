"""The feature groups of the WMT baseline and of the two papers."""
