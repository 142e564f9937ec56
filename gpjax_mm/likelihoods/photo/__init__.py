"""The terms that tie a face model to a photograph."""
