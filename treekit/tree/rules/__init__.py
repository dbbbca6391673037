"""A tree's splits as conditions, regions and text."""
