"""The batch job: `work items | read | score | write shard`, the same linear pipeline on every runner."""
