"""From the caller's table to the matrix that the trees read."""
