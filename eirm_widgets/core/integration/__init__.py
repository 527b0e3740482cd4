"""Integrates the normal traits out: the grid, and the posteriors on it."""
