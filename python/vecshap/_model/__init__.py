"""The one form that every converter produces, and the checks on it."""
