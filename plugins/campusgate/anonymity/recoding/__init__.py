"""The search for the least blurring that meets the limits."""
