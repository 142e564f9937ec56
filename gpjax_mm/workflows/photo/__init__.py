"""Fitting a face model to photographs."""
