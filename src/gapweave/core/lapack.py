"""LAPACK's band Cholesky routines, called so that other threads can run meanwhile.

SciPy's Python wrappers of these two hold the interpreter lock, so they are reached through its Cython interface.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_lapack

from gapweave.core.panel import Floats

# By the bytes of a number, the first letter of the routines for single and for double precision.
_PREFIXES = {4: "s", 8: "d"}


def factor_band(band: Floats) -> None:
    """Overwrite a C-ordered (n, width) array, whose row i holds A[i, i:i + width], with its Cholesky factor."""
    size, width = band.shape
    _call(_PREFIXES[band.itemsize] + "pbtrf", size, width - 1, band, width)


def solve_band(factor: Floats, right: Floats) -> Floats:
    """The solution x of Ax = right, given what ``factor_band`` made of A."""
    size, width = factor.shape
    solution = np.array(right, dtype=factor.dtype)
    _call(_PREFIXES[factor.itemsize] + "pbtrs", size, width - 1, 1, factor, width, solution, size)
    return solution.astype(float, copy=False)


def _call(name: str, *arguments: int | np.ndarray) -> None:
    status = ctypes.c_int()
    pointers = [
        ctypes.c_void_p(each.ctypes.data) if isinstance(each, np.ndarray) else ctypes.byref(ctypes.c_int(each))
        for each in arguments
    ]
    _routine(name)(b"L", *pointers, ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError(f"{name} failed with status {status.value}")


@cache
def _routine(name: str) -> Callable[..., None]:
    exported = LowLevelCallable.from_cython(cython_lapack, name)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(exported.function, exported.signature.encode())
    return ctypes.CFUNCTYPE(None)(address)
