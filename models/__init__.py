"""The built-in recipes and the starter model. Data only."""
