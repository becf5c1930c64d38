"""What is remembered of each group between the batches of a stream. A saved model holds it."""

from dataclasses import dataclass, field

import numpy as np

from gapweave.core.errors import DataError
from gapweave.core.panel import Floats


@dataclass(frozen=True)
class Stream:
    """Named arrays with one entry for each group, changed in place. Their size does not depend on the rows seen."""

    parts: dict[str, Floats] = field(default_factory=dict)

    def part(self, name: str, groups: int, shape: tuple[int, ...], initial: float) -> Floats:
        """The array of that name, with room for so many groups. Those that are new hold ``initial``."""
        held = self.parts.get(name)
        if held is None:
            held = np.full((groups, *shape), initial, dtype=float)
        elif held.shape[1:] != shape:
            raise DataError(f"The remembered state does not belong to this model: {name!r} has the wrong shape.")
        elif len(held) < groups:
            # Growing by a share keeps the cost of a new group constant.
            held = np.concatenate([held, np.full((groups + groups // 4 - len(held), *shape), initial)])
        elif not held.flags.writeable:
            held = held.copy()
        self.parts[name] = held
        return held
