"""The marginal likelihood of every model, and its derivatives."""
