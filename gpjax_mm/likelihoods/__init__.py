"""Log-density terms that tie a shape model to data."""
