"""Designing new items, and planning a pilot of them."""
