"""Splitters, which generate the candidate splits."""
