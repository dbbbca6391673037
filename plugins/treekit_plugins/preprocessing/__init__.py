"""Plugins that change the training table before growth."""
