"""Strategies for missing values."""
