"""Tables 3, 4 and 6 and Figures 1 and 2 of Rubino et al. (2013), on public data."""
