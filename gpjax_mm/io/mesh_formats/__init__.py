"""One module a mesh format, each with `parse(bytes)` and `encode(mesh)`."""
