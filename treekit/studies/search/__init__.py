"""Hyperparameter search in which many candidates share one grown tree."""
