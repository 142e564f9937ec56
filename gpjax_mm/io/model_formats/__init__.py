"""The statismo layout, and the two containers that hold it."""
