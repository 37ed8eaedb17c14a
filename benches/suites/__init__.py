"""The suites behind `benches/run`. docs/benchmarks.md has their methods and figures."""
