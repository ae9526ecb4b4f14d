"""Data augmentation from post-edits and references, and the search that tunes their pseudo-labels."""
