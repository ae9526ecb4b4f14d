"""Neural encoders and the networks that read their states."""
