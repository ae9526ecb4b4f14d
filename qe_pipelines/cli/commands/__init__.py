"""One module for each `qe` command: thin layers over functions that return data."""
