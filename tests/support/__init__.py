"""What the tests and the benchmarks share: real servers, real processes and ways to wait for them."""
