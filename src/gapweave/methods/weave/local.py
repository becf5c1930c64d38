"""The expert for relations that drift: regression on the same row, refitted on a moving stretch."""

import numpy as np

from gapweave.core.panel import Floats

_HALF_STRETCH = 160
_PRIOR_ROWS = 60


def locally_explained(guess: Floats, examples: Floats) -> Floats:
    """Each cell of the complete ``guess`` from the rest of its row, as the nearby rows of ``examples`` relate."""
    rows, columns = guess.shape
    count = -(-rows // _HALF_STRETCH)

    def in_stretches(values: Floats) -> Floats:
        padded = np.pad(values, ((0, count * _HALF_STRETCH - rows), (0, 0)), mode="reflect")
        return padded.reshape(count, _HALF_STRETCH, columns)

    def at_joints(per_stretch: Floats) -> Floats:
        """Sums over the stretches on both sides of each joint, with the next ones out at half weight."""
        padded = np.pad(per_stretch, ((2, 2), (0, 0), (0, 0)))
        return padded[1:-2] + padded[2:-1] + 0.5 * (padded[:-3] + padded[3:])

    stretches = in_stretches(examples)
    size = at_joints(np.full((count, 1, 1), float(_HALF_STRETCH)))
    mean = at_joints(stretches.sum(axis=1, keepdims=True)) / size
    scatter = at_joints(stretches.transpose(0, 2, 1) @ stretches) - size * mean.transpose(0, 2, 1) * mean
    scatter += _PRIOR_ROWS * (scatter / size).mean(axis=0)
    scatter += np.eye(columns) * (1e-3 * scatter + 1e-9)
    precision = np.linalg.inv(scatter)
    slopes = np.eye(columns) - precision / np.diagonal(precision, axis1=1, axis2=2)[:, None]

    values = in_stretches(guess)
    centre = at_joints(values.sum(axis=1, keepdims=True)) / size
    early, late = (centre[joint] + (values - centre[joint]) @ slopes[joint] for joint in (slice(-1), slice(1, None)))
    progress = np.linspace(0, 1, _HALF_STRETCH, endpoint=False)[:, None]
    return (early + progress * (late - early)).reshape(-1, columns)[:rows]
