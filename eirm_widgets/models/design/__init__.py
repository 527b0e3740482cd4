"""From data and formulas to the arrays of each part of a model."""
