"""The result of explaining some rows, and its tables."""
