"""What every layer may use: arguments, progress bars and optional libraries."""
