"""`python -m benchmarks [DATA]`, or `make bench`, measures speed beside the peers."""

from benchmarks.speed.report import main

main()
