"""The store: Optuna's database of studies and trials, locks, checkpoints and models."""
