"""What the benchmarks of a large project's dashboard share."""
