"""Plugins that select the features to search and the split to take."""
