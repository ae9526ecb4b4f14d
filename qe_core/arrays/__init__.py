"""Operations on flat NumPy arrays: ragged reductions, hashing and JIT compilation."""
