"""Meshes, landmarks, poses and closest points."""
