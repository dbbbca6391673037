"""Constraints on the predictions of a tree."""
