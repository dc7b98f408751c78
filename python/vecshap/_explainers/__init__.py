"""The public explainers. Each gives a `Solver` to `base`, which reads rows and shapes results."""
