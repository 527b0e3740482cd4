"""How kernels are compiled, and the array types that they pass."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

from eirm_widgets.core.tasks import watched_stream

# NumPy's stubs lose or misjudge the element type in most arithmetic, so these tell the reader.
Floats = NDArray[Any]
Ints = NDArray[Any]
Flags = NDArray[Any]

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompileNotice(event.Listener):
    """Explains the wait when a kernel is compiled. Loading one from the cache is silent."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            notice = "Compiling the numerical code. This takes some seconds, on first use only."
            print(notice, file=watched_stream() or sys.stderr, flush=True)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def _source_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


_SOURCE = _source_digest()
# Sums may be reordered, which lets them vectorise. Infinity and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True,
}  # fmt: skip
#: With no references to count, code compiles sooner and is called faster.
_NO_MEMORY: dict[str, Any] = {"_nrt": False}
_FROM_KERNELS_ONLY: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Function, **options: Any) -> Function:
    # numba files its cache by this name, and by itself misses a change in a file that is called.
    function.__qualname__ += f"_{_SOURCE}"
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS, **options)(function))


def in_place(function: Function) -> Function:
    """For a kernel that neither makes arrays nor returns them."""
    return kernel(function, **_NO_MEMORY)


def inner(function: Function) -> Function:
    """For a part of other kernels. With no way in from Python, it compiles sooner."""
    return cast(Function, numba.njit(**_FROM_KERNELS_ONLY)(function))


def plain_or_inner(function: Function) -> Function:
    """Plain Python where Python calls it, and `inner` where a kernel does."""
    return register_jitable(**_OPTIONS)(function)


def inner_in_place(function: Function) -> Function:
    return cast(Function, numba.njit(**_FROM_KERNELS_ONLY, **_NO_MEMORY)(function))


def inlined(function: Function) -> Function:
    """For a part of other kernels that is too short to pay for a call, and is `in_place`."""
    return cast(
        Function, numba.njit(forceinline=True, **_FROM_KERNELS_ONLY, **_NO_MEMORY)(function)
    )
