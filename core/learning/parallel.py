"""Where searches, repeats and fleets run: here, or on the Dask cluster that PLANTWATCH_CLUSTER names."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from plantwatch.core.errors import InputError

SETTING = "PLANTWATCH_CLUSTER"
CONNECT_S = 10

Item = TypeVar("Item")
Result = TypeVar("Result")

# A task that waited for tasks of its own could leave no worker free to run them.
_in_task = ContextVar("in_task", default=False)


def has_cluster() -> bool:
    return _cluster() is not None


def workers() -> int:
    """How many tasks can run at once."""
    client = _cluster()
    return max(sum(client.nthreads().values()), 1) if client else 1


def spread(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The function's result for each item, in order, as they become ready."""
    client = _cluster()
    if client is None:
        return map(function, items)

    from joblib import Parallel, delayed, parallel_config

    with parallel_config(backend="dask", client=client):
        run = Parallel(n_jobs=-1, batch_size=1, return_as="generator")
    return run(delayed(_task)(function, item) for item in items)


def _task(function: Callable[[Item], Result], item: Item) -> Result:
    token = _in_task.set(True)
    try:
        return function(item)
    finally:
        _in_task.reset(token)


def _cluster() -> Any:
    address = os.environ.get(SETTING)
    return _connect(address) if address and not _in_task.get() else None


@cache
def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(f"{SETTING} is set, but Dask is missing. Install the extra: '.[cluster]'") from error
    try:
        return Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}, which {SETTING} names.") from error
