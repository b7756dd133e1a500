"""Loops over rows, compiled by Numba when they are first called.

One row costs NumPy as many calls as a thousand do, so the work on every row is written as loops.
Numba keeps the machine code on disk, and a program that scores nothing never imports it.

Each new layout or type of an argument is compiled anew, so kernels are given C-contiguous arrays of float64,
int64 or bool, and fill those that they are handed for their results. A kernel cannot call another.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from importlib import import_module
from pickle import UnpicklingError
from threading import Lock
from typing import Any, TypeVar, cast

from platformdirs import user_cache_dir

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

REORDERING = {"reassoc", "contract", "arcp", "nsz"}
"""Lets sums use vector instructions. NaN and infinity keep their meaning."""

_choosing_folder = Lock()


def compiled(function: Kernel) -> Kernel:
    """At its first call a kernel's name is bound to the machine code, so call it through its module."""

    @wraps(function)
    def kernel(*arguments: Any) -> Any:
        code = function.__globals__[function.__name__] = _machine_code(function, arguments)
        return code(*arguments)

    return cast(Kernel, kernel)


def _machine_code(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    numba: Any = import_module("numba")  # whose annotations know few of its options
    if numba.config.DISABLE_JIT:
        return function
    # Bounds are checked, so that a model's file cannot make a kernel reach beyond an array.
    # Without Numba's runtime a kernel cannot make arrays, and is quicker to call and to compile.
    jit = partial(
        numba.njit, function, boundscheck=True, error_model="numpy", fastmath=REORDERING, _nrt=False
    )
    types = tuple(map(numba.typeof, arguments))
    with suppress(RuntimeError, OSError):  # no folder can be written to, or the disk is full
        with _outside_the_package(numba.config):
            kept = jit(cache=True)
        try:
            kept.compile(types)
        except (EOFError, UnpicklingError):  # its files were cut short, as by a power failure
            kept.recompile()
            kept.compile(types)
        return kept
    return jit()


@contextmanager
def _outside_the_package(config: Any) -> Iterator[None]:
    """Numba would write beside the source. pip leaves such files behind, and they hide an editable install.

    The setting is put back, since the program's own use of Numba shares it.
    """
    with _choosing_folder:
        chosen = config.CACHE_DIR
        config.CACHE_DIR = chosen or user_cache_dir("plantwatch", appauthor=False)
        try:
            yield
        finally:
            config.CACHE_DIR = chosen
