"""Recipes, policies and glossaries."""
