"""Finds the tables in files."""
