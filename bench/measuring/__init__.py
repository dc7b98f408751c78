"""Clocks, memory, child processes and the comparison of numbers."""
