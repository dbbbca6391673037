"""Stopping rules and size limits."""
