"""The public names for photos."""
