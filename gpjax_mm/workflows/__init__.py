"""Whole jobs with their defaults."""
