"""The grower loop, its hooks, and the arrays that plugins are given."""
