"""Snapshots in the canonical schema, and the SQL that selects from them."""
