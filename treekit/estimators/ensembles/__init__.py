"""Forests and boosting: ensembles of trees from the same grower as a single tree."""
