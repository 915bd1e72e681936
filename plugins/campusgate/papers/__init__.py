"""Reproductions of the papers that campusgate implements."""
