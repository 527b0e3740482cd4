"""What a fit holds: estimates, curves, posteriors, predictions and its summary."""
