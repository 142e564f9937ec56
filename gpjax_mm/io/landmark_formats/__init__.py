"""One module a landmark format, each with `parse` and most with `encode`."""
