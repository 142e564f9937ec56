"""Detectors: from pixels to candidates with their maps. NumPy, since it runs once before a fit."""
