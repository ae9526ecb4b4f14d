"""Adapts a model with a cross-encoder to one forum's labels, without changing its network."""
