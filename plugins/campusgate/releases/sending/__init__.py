"""The one door, and the destinations behind it."""
