"""`qe report`: scored runs as one self-contained HTML page."""
