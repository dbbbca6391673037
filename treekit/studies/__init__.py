"""Hyperparameter search and comparison of estimators."""
