"""Training: resource builders, learners, heads and steps. Inference imports none of it."""
