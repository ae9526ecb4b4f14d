"""A model's contents, its stored format, and the routing of rows to models."""
