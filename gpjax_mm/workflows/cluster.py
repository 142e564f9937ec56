"""Calling a function on the workers of a Dask cluster, which need no access to the files."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gpjax_mm.errors import InputError
from gpjax_mm.workflows.compilation import enable_compilation_cache

try:
    from distributed import Client, KilledWorker, Worker, WorkerPlugin, get_worker
except ImportError as error:
    raise InputError("--scheduler needs Dask: install gpjax-mm with its `dask` extra") from error

_CONNECT_SECONDS = 10


class _Resident(WorkerPlugin):
    """Holds the function on every worker, also on one that joins or restarts later."""

    def __init__(self, function: Callable) -> None:
        self.function = function

    def setup(self, worker: Worker) -> None:
        enable_compilation_cache()


def _call(name: str, *args: Any) -> Any:
    resident = get_worker().plugins[name]
    assert isinstance(resident, _Resident)
    try:
        return resident.function(*args)
    except InputError as error:
        return error  # The user's fault, which the worker need not log as its own.


@contextmanager
def on_cluster(address: str, function: Callable) -> Iterator[tuple[Callable, int]]:
    """Yield a blocking stand-in for `function`, and how many calls at once keep all busy."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there") from error
    name = f"gpjax-mm-{uuid.uuid4().hex}"

    def remote(*args: Any) -> Any:
        try:
            # Scattered data would die with its worker; arguments stay with the scheduler.
            result = client.submit(_call, name, *args, pure=False).result()
        except KilledWorker as error:
            raise InputError("every worker that took it died, perhaps out of memory") from error
        if isinstance(result, InputError):
            raise result
        return result

    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"{address}: the Dask scheduler has no workers") from error
        client.register_plugin(_Resident(function), name=name)
        try:
            yield remote, 2 * sum(client.nthreads().values())  # pyright: ignore
        finally:
            client.unregister_worker_plugin(name)
