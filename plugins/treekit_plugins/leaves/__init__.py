"""Plugins that compute the outputs of nodes."""
