"""Plugin infrastructure: the hook specifications, their validation, recipes and the registry."""
