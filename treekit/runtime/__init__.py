"""Compilation and threads. Nothing here knows about trees."""
