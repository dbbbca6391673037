"""Splitters for categorical features."""
