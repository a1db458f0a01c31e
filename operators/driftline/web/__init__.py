"""What every HTTP service shares, on aiohttp: running it, its guards, probes and /metrics."""
