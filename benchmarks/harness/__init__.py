"""Times each row of `benchmarks/rows` beside its peer, and writes the table."""
