"""Synthetic student pathways: two models, their private training, and measures of what they produce."""
