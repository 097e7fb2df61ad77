"""Each path's speed beside a plain reference: python -m benchmarks.speed."""
