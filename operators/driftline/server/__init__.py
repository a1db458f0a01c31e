"""Scoring over HTTP: `driftline serve`."""
