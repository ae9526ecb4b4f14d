"""Vocabularies, lexicons and other word-level resources."""
