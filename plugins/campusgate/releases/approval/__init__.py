"""Votes, what they bind to, and what a reviewer is shown."""
