"""Low-rank Gaussian processes and their builders."""
