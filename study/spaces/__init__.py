"""From YAML to a validated search space, and the data sets that it needs."""
