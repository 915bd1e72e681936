"""Differential privacy for each student: its accounts, its noise, and an audit of both."""
