"""From a table of rows to scores and verdicts."""
