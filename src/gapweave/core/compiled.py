"""The options of all compiled loops, and a loop that methods share. Importing this loads Numba.

Numba's cache follows only the file that a loop is defined in. After editing this one, delete the ``.nbi`` files in
the ``__pycache__`` folders of its callers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit

from gapweave.core.panel import Floats, Indices


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function with Numba, and keep the machine code on disk if there is a writable folder for it."""
    jit = partial(njit, function, nogil=True, error_model="numpy", **options)
    try:
        return jit(cache=True)
    except RuntimeError:  # The installation is read-only and there is no home folder, as in many containers.
        return jit()


compiled_loosely = partial(compiled, fastmath={"reassoc", "contract", "arcp", "nsz"})
"""Free to reorder sums, so that they vectorise. NaN and infinity keep their meaning."""


@compiled
def nearest(distances: Floats, offers: Floats, chosen: Indices) -> int:
    """Write the places of the least finite distances whose offer is not NaN, the earlier on ties. Return how many."""
    found, worst = 0, np.inf
    for candidate in range(len(offers)):
        if distances[candidate] < worst and not np.isnan(offers[candidate]):
            found = min(found + 1, len(chosen))
            place = found - 1
            while place and distances[chosen[place - 1]] > distances[candidate]:
                chosen[place] = chosen[place - 1]
                place -= 1
            chosen[place] = candidate
            if found == len(chosen):
                worst = distances[chosen[-1]]
    return found
