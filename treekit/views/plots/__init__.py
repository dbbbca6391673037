"""Plots of a tree, drawn with matplotlib."""
