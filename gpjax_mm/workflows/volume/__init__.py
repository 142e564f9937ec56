"""Registering volumes: the affine stage, the deformation, its uncertainty, and the files."""
