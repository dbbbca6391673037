"""Criteria: how splits are scored."""
