"""Components of `Predictor`: its inputs and outputs, tagging, and scoring on labelled sets."""
