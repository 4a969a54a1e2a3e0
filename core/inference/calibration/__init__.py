"""The decision rules, whose weights and thresholds are fitted on the gold labels of dev."""
