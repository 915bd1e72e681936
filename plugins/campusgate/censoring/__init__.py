"""Methods that keep what predicts the targets and drop what gives a protected attribute away."""
