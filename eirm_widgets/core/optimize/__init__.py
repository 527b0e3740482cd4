"""Finds the peak of a likelihood, and the covariance of the estimates."""
