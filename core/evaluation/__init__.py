"""Items, gold labels and metrics of the three tasks and of the hierarchy."""
