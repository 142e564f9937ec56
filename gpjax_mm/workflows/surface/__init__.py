"""Fitting surface scans, whole or in part."""
