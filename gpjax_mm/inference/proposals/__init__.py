"""Proposals: callables `(key, params) -> (params, log q(back) - log q(forth))`."""
