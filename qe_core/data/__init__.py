"""Validated rows, tokenized posts and aligned segments."""
