"""The options of each command. Nothing here imports JAX or NumPy."""
