"""Resources that are fitted to labels."""
