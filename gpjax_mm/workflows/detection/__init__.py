"""Fits that start from detections, and the training of detectors."""
