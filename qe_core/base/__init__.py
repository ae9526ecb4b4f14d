"""Errors, the result schema, language codes and serialization. Every other package may import these."""
