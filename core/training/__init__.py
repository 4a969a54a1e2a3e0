"""One run: its inputs, episodes, optimisation steps, epoch selection and checkpoints."""
