"""The `qe` command: the only package that parses flags or prints."""
