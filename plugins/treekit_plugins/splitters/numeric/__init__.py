"""Splitters for numeric features."""
