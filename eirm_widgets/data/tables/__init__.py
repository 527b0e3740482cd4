"""Splits a user's table into answers, persons and items."""
