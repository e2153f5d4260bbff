"""The peers' side of each topic in `benchmarks/rows`, whose docstring has the interface."""
