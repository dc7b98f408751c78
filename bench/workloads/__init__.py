"""What is explained: data, models, forms of input, and the jobs that combine them."""
