"""From cells as they were written to scores."""
