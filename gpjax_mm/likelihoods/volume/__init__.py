"""The terms that tie a deformation of a volume to data. Their block is `shape`."""
