"""Plugins that prune a grown tree."""
