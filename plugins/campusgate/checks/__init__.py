"""Answers about one file, with no spec or policy: `scan`, `infer` and `fairness`."""
