"""Trees of the package's own types as JSON, with their arrays set aside."""

import dataclasses
import functools
import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import equinox as eqx
import jax

_CONTAINERS = {"dict": dict, "list": list, "tuple": tuple}


class ForeignError(Exception):
    """Something that the package's source does not determine, such as a user's function."""


def outline_of(node: Any, arrays: list) -> Any:
    """All that tracing can see of a tree. Its arrays are appended to `arrays`."""
    kind = type(node)
    if node is None or kind in (bool, int, float, str):
        return node
    if eqx.is_array(node):
        arrays.append(node)
        return ["array", repr(jax.typeof(node))]
    if kind in (list, tuple):
        return [kind.__name__, [outline_of(child, arrays) for child in node]]
    if kind is dict:
        name, fields = "dict", sorted(node.items())
    elif isinstance(node, eqx.Module):
        name = name_of(kind)
        fields = [(field.name, getattr(node, field.name)) for field in dataclasses.fields(node)]
    elif isinstance(node, tuple):
        name, fields = name_of(kind), zip(vars(kind)["_fields"], node, strict=True)
    else:
        raise ForeignError
    return [name, [outline_of(pair, arrays) for pair in fields]]


def filled(outline: Any, arrays: Iterator[jax.Array]) -> Any:
    """The inverse of `outline_of`."""
    if not isinstance(outline, list):
        return outline
    name, content = outline
    if name == "array":
        return next(arrays)
    children = [filled(child, arrays) for child in content]
    if name in _CONTAINERS:
        return _CONTAINERS[name](children)
    kind = _named(name)
    if issubclass(kind, tuple):
        return kind(**dict(children))
    node = object.__new__(kind)  # As JAX does, since `__init__` may take other arguments.
    vars(node).update(children)
    return node


def name_of(thing: Any) -> str:
    """Of a class or function of the package. A closure or bound method hides arguments."""
    with suppress(AttributeError, ImportError, ValueError):
        name = f"{thing.__module__.removeprefix('gpjax_mm.')}:{thing.__qualname__}"
        if _named(name) is thing:
            return name
    raise ForeignError


@functools.cache
def _named(name: str) -> Any:
    return pkgutil.resolve_name(f"gpjax_mm.{name}")
