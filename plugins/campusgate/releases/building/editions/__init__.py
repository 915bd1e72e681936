"""Editions of real rows, which hold back changes and not students. Start at `last_edition`."""
