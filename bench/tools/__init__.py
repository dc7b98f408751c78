"""How vecshap and each peer are called."""
