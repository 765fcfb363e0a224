"""The code behind scripts/bench. docs/benchmark.md says what it measures, and how."""
