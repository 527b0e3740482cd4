"""The study, which is the only mutable state, and its background work."""
