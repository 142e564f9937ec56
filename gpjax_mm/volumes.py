"""The public names for volumes."""
