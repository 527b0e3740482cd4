"""Checks of a Q-matrix, and what-if questions about it."""
