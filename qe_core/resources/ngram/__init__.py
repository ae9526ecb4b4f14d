"""N-gram language models and counts."""
