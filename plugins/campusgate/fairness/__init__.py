"""Whom a prediction wrongs, after Kung and Yu: three criteria of fairness, and five models to compare."""
