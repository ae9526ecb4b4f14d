"""Fine-tunes the cross-encoder. This is the only package that imports PyTorch."""
