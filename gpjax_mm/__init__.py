"""Probabilistic morphable models in JAX.

Names load when they are first used, so that the command line starts at once. `__init__.pyi`
lists them, for `lazy_loader` and for type checkers alike.
"""

import time

import lazy_loader

_began = time.time()  # Source files that change after this are not the code that runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
