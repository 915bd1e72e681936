"""Features of each enrolment, computed in SQL from the canonical tables."""
