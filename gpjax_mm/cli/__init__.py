"""Commands: each parses its arguments, calls a workflow and prints."""
