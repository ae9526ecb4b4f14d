"""Text processing: markup masking, tokenization, sentence splitting and alignment."""
