"""Speed against baselines (`python -m benchmarks`) and quality (`benchmarks.results`)."""
