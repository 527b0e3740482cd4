"""The views that draw a fit."""
