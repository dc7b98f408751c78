"""What is measured, each with its check of the results."""
