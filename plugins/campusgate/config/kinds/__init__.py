"""The `release` section of a spec: one model for each kind of release."""
