"""Exports in, a snapshot of canonical tables out. Each module of `formats` maps one export format."""
