"""Files to and from the types of the package: the only place that knows a format."""
