"""Explains any function, by calling it on coalitions of features."""
