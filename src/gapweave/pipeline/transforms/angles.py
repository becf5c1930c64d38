"""The transform of a direction."""

import numpy as np

from gapweave.core.panel import Floats, Panel
from gapweave.core.past import Past
from gapweave.pipeline.transforms.base import Transform


class Angle(Transform):
    """A direction is modelled as its sine and cosine, so that it wraps round."""

    width = 2

    def forward(self, panel: Panel, past: Past | None) -> Floats:
        angle = panel.values[:, self.column] * (2 * np.pi / self.kind.period)
        return np.column_stack([np.sin(angle), np.cos(angle)])

    def inverse(self, encoded: Floats, panel: Panel, past: Past | None) -> Floats:
        values = np.arctan2(*encoded.T) * (self.kind.period / (2 * np.pi))
        return (self._rounded(values) - self.kind.lower) % self.kind.period + self.kind.lower

    def interval(self, ends: Floats, values: Floats, encoded_widths: Floats, level: float) -> Floats:
        """The ends are not wrapped, so that they stay in order."""
        arc = _arc(np.hypot(*encoded_widths.T) / 2)
        reach = self._rounded(np.minimum(arc / np.pi, level) * self.kind.period / 2)
        return np.stack([values - reach, values + reach])

    def errors(self, encoded_errors: Floats) -> Floats:
        # A small error of the angle moves its sine, or its cosine, by 2 / pi times as much, averaged round the circle.
        arc = _arc(encoded_errors * [1, 0, 1, 0] * np.pi / 2)
        return np.minimum(arc, np.pi / 2) * self.kind.period / (2 * np.pi)

    def _rounded(self, values: Floats) -> Floats:
        return values.round(0 if self.kind.whole else 9)


def _arc(chord: Floats) -> Floats:
    """Convert an error of sine and cosine to radians. It is right for small errors and for a wholly unknown angle."""
    return chord * (1 + 0.55 * chord**3)
