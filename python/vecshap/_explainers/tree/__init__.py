"""Explains a sum of trees, in the core."""
