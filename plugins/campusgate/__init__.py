"""Gated releases of student data. The stages of a release are in `campusgate.releases`."""

__version__ = "0.1.0"
