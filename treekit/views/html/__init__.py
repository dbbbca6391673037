"""A tree as a web page, and in a notebook."""
