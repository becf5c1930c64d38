"""The units in which a pooled model sees each group, so that groups of any size and level look alike to it.

A column is treated in one of three ways.

- If its groups are short and alike, as patients are, their absolute levels are information, and the model sees them.
  Only a long group, or one far from all others, is scaled to the usual size.
- Otherwise a column with a natural zero is divided by each group's size. Zeros stay zeros, and so do signs.
- Any other column is centred on each group's median and divided by its spread.

All statistics are quantiles of the readings that are not zero, so neither a failed reading nor a dry spell moves them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gapweave.core import blocks
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.past import Past
from gapweave.core.power import PowerTransform
from gapweave.core.scaling import Scaler
from gapweave.ensemble.relations import ExactRelations
from gapweave.pipeline.grouping import Series, digest
from gapweave.tables.group_keys import Label

# Numbers of readings: for a size, for a spread, and for units that owe nothing to the other groups.
_FEWEST_FOR_A_SIZE, _FEWEST_FOR_A_SPREAD, _LONG = 3, 8, 100
_SURE_OF_A_SPREAD = 24
# The ratio between the upper and the lower decile of the groups, at which they evidently differ in size.
_EVIDENT_RATIO = 10.0
# A far group differs from the usual size by this factor at least, and by so many interquartile ranges of its logarithm.
_FAR_RATIO, _FAR_RANGES = 30.0, 4.0
# In a group's spreads, how far its level or size must have moved for stored units to be given up.
_MOST_DRIFT = 5.0
# A column whose spread is this share of its size, in all groups alike, varies in proportion to its level.
_PROPORTIONAL_SPREAD, _ALIKE_RATIO = 0.35, 6.0
_SHARE_OF_ZEROS = 0.02
_EARLY_SHARE = 0.2
# As a share of the usual spread. It is lost in rounding, so that a constant group stays exactly constant.
_NO_SPREAD = 2.0**-100
_ROWS_FOR_RELATIONS = 5000


@dataclass(frozen=True)
class _Statistics:
    """(group, column) summaries of the readings other than zero. They are NaN where there are none.

    Attributes:
        spread: The range between the deciles, or the whole range if that is 0.
        size: The larger of the deciles' absolute values.
    """

    count: Indices
    centre: Floats
    spread: Floats
    size: Floats

    @classmethod
    def of(cls, panel: Panel, early_centre: bool) -> Self:
        values, group = pd.DataFrame(np.where(panel.values == 0, np.nan, panel.values)), panel.group_of_row
        quantiles = values.groupby(group).quantile(np.array([0, 0.1, 0.5, 0.9, 1])).to_numpy()
        least, low, centre, high, greatest = quantiles.reshape(len(panel.sizes), 5, -1).swapaxes(0, 1)
        count = values.groupby(group).count().to_numpy()
        if early_centre:
            earlier = values.notna().groupby(group).cumsum() - 1
            centre = values.where(earlier < _EARLY_SHARE * count[group]).groupby(group).median().to_numpy()
        return cls(count, centre, np.where(high > low, high - low, greatest - least), np.maximum(-low, high))

    @classmethod
    def of_first_readings(cls, panel: Panel, past: Past) -> Self:
        """Return an entry for each row, from the first reading of its group, if that is in this row or before it."""
        values = np.where(panel.values == 0, np.nan, panel.values)
        is_first = np.isnan(past.latest("units began", values, strictly_before=True))
        first = past.latest("units", np.where(is_first, values, np.nan))
        return cls(np.isfinite(first).astype(int), first, 0 * first, np.abs(first))


@dataclass(frozen=True)
class GroupUnits:
    """What a fit learned of the units of its pooled groups. Its arrays have an entry for each column.

    Attributes:
        own: Whether every group has its own units.
        centred: Whether those have a centre.
        far: In the other columns, how far the logarithm of a short group's size must be from the usual one for it to
            be scaled. It is NaN in a column that is never scaled.
        usual: (3, column) the centre, the spread and the size of the median group.
        elasticity: The power of its size with which a group's spread grows (Taylor's law).
        borrowing: (column, column) the slopes by which a group that lacks the second column takes the logarithm of its
            size from that of the first.
        ties: (column, column) the projection of the logarithms of scales on those that preserve the exact relations.
        early_centre: Whether a centre is that of a group's first readings. About its whole median, a group would seem
            to a forecaster always to return there.
        exact: Whether scales are powers of two, which change no digit of a simple rule's fills.
        digests, stored: The fitted groups that were rescaled, and their (group, column) units or NaN.
    """

    own: Mask
    centred: Mask
    far: Floats
    usual: Floats
    elasticity: Floats
    borrowing: Floats
    ties: Floats
    early_centre: bool
    exact: bool
    digests: tuple[str, ...] = ()
    stored: Scaler | None = None

    @classmethod
    def fit(cls, series: Series, scalable: Mask, forecasts: bool, exact: bool) -> Self | None:
        """Learn the units of the ``scalable`` columns. Return None for a single series, which needs none."""
        panel = series.panel
        if len(panel.sizes) == 1:
            return None
        found = _Statistics.of(panel, forecasts)
        measured = (found.count >= _FEWEST_FOR_A_SPREAD) & (found.spread > 0)
        # A column that varies only between groups would be constant in their own units.
        scalable = scalable & (found.spread > 0).any(axis=0)
        size = pd.DataFrame(found.size)
        spread = pd.DataFrame(
            np.where(np.where(measured.any(axis=0), measured, found.spread > 0), found.spread, np.nan)
        )
        usual = np.stack([pd.DataFrame(found.centre).median(), spread.median(), size.median()])

        def hold_most_readings(groups: Mask) -> Mask:
            return 2 * (found.count * groups).sum(axis=0) > found.count.sum(axis=0)

        differ = (_decile_ratio(size) > _EVIDENT_RATIO) & (_decile_ratio(spread) > _EVIDENT_RATIO)
        if forecasts:
            # A fill is tied to its group's level by the readings on both sides, and a forecast is not.
            levels = pd.DataFrame(found.centre)
            differ |= ((levels.max() - levels.min() > 4 * usual[1]) | (levels.std() > usual[1])).to_numpy()
            differ |= _decile_ratio(spread) > _EVIDENT_RATIO
        else:
            differ &= hold_most_readings(found.count >= _FEWEST_FOR_A_SPREAD)
            differ |= (_decile_ratio(spread) > _EVIDENT_RATIO) & hold_most_readings(found.count >= _SURE_OF_A_SPREAD)
        own = scalable & (differ | hold_most_readings(found.count >= _LONG))

        logs = np.log(size)
        far = np.maximum(np.log(_FAR_RATIO), _FAR_RANGES * (logs.quantile(0.75) - logs.quantile(0.25)).to_numpy())
        ties, related = _ties(panel, scalable) if own.any() else (np.eye(panel.columns), np.zeros_like(own))
        own |= related & scalable
        centred = own & ~related & ~_has_natural_zero(panel, spread / size) & (not exact)
        elasticity = _slopes(logs, np.log(spread)).clip(0, 1)
        far = np.where(scalable, far, np.nan)
        units = cls(own, centred, far, usual, elasticity, _borrowing(logs, own), ties, forecasts, exact)

        scaler = units._estimated(found)
        is_known = (found.count > 0) & (own | (scaler.scale != 1)) & (scaler.scale != _NO_SPREAD * usual[1])
        is_known |= related & is_known.any(axis=1, keepdims=True)
        kept = np.flatnonzero(is_known.any(axis=1))
        stored = Scaler(*(np.where(is_known, part, np.nan)[kept] for part in (scaler.centre, scaler.scale)))
        return replace(units, digests=tuple(digest(series.labels[at]) for at in kept.tolist()), stored=stored)

    def of_rows(self, series: Series, past: Past | None = None) -> Scaler | None:
        """Return the (row, column) centres and scales, or None if they change nothing.

        A fitted group keeps its stored units unless its readings have left them. A causal task passes its ``past``. It
        uses the stored units in any case, and gives a new group those of its first reading.
        """
        group, stored = series.panel.group_of_row, self._stored_for(series.labels)
        if past:
            stored = _taken(stored, group)
            scaler = self._estimated(_Statistics.of_first_readings(series.panel, past))
            holds = np.isfinite(stored.scale)
        else:
            found = _Statistics.of(series.panel, self.early_centre)
            scaler = self._estimated(found)
            has_left = np.abs(scaler.centre - stored.centre) > _MOST_DRIFT * stored.scale
            has_left |= scaler.scale > _MOST_DRIFT * stored.scale
            has_left |= (scaler.scale * _MOST_DRIFT < stored.scale) & (found.count >= _LONG)
            holds = np.isfinite(stored.scale) & ~(has_left & (found.count > 0))
        scaler = Scaler(np.where(holds, stored.centre, scaler.centre), np.where(holds, stored.scale, scaler.scale))
        if (scaler.scale == 1).all() and not scaler.centre.any():
            return None
        return scaler if past else _taken(scaler, group)

    def _stored_for(self, labels: Sequence[Label]) -> Scaler:
        assert self.stored
        place = {label: at for at, label in enumerate(self.digests)}
        unknown = np.full(len(self.own), np.nan)
        padded = Scaler(np.vstack([self.stored.centre, unknown]), np.vstack([self.stored.scale, unknown]))
        return _taken(padded, np.array([place.get(digest(label), -1) for label in labels]))

    def _estimated(self, found: _Statistics) -> Scaler:
        """Return each group's units, with the column's as the prior for a group with few readings."""
        centre, spread, size = self.usual
        excess = np.log(found.size / size)
        is_apart = (found.count >= _FEWEST_FOR_A_SIZE) & (np.abs(excess) > self.far)
        is_apart |= (found.count >= _LONG) & np.isfinite(self.far)
        excess = np.where(np.isnan(excess), np.nan_to_num(excess) @ self.borrowing, excess)
        logs = np.where(self.own, excess + np.log(size), np.where(is_apart, excess, 0))

        # The weight is that of a variance with a conjugate prior, but reaches 1 for a long group.
        freedom = np.where(found.spread > 0, found.count - 1, 0)
        weight = np.where(found.count >= _LONG, freedom > 0, freedom / (freedom + _FEWEST_FOR_A_SPREAD / 2))
        prior = np.log(spread) + self.elasticity * excess
        shrunk = prior + weight * (np.log(np.where(freedom > 0, found.spread, 1)) - prior)
        logs = np.einsum("gc,cd->gd", np.where(self.centred, shrunk, logs), self.ties)
        scale = np.exp2(np.rint(logs / np.log(2))) if self.exact else np.exp(logs)
        is_constant = self.centred & (found.spread == 0) & (found.count >= _FEWEST_FOR_A_SPREAD)
        level = np.where(found.count > 0, found.centre, centre * np.exp(excess))
        return Scaler(np.where(self.centred, level, 0), np.where(is_constant, _NO_SPREAD * spread, scale))


def in_units(panel: Panel, units: Scaler | None) -> Panel:
    return panel.with_values(units.apply(panel.values)) if units else panel


def _taken(scaler: Scaler, rows: Indices) -> Scaler:
    return Scaler(scaler.centre[rows], scaler.scale[rows])


def _decile_ratio(sizes: pd.DataFrame) -> Floats:
    """Of ten groups or fewer, it is the ratio between the largest and the smallest."""
    return (sizes.quantile(0.9, interpolation="higher") / sizes.quantile(0.1, interpolation="lower")).to_numpy()


def _has_natural_zero(panel: Panel, relative_spread: pd.DataFrame) -> Mask:
    """Mark the columns that often read zero, and the positive ones that vary in proportion to their level."""
    zeros, is_positive = (panel.values == 0).sum(axis=0), ~(panel.values < 0).any(axis=0)
    is_proportional = (relative_spread.median() > _PROPORTIONAL_SPREAD) & (relative_spread.count() >= 3)
    is_proportional &= _decile_ratio(relative_spread) < _ALIKE_RATIO
    return (zeros > _SHARE_OF_ZEROS * panel.observed.sum(axis=0)) | (
        is_positive & (is_proportional.to_numpy() | (zeros > 0))
    )


def _slopes(x: pd.DataFrame, y: pd.DataFrame) -> Floats:
    """Return the slope of each column of y on that of x, drawn to 0 where x hardly varies."""
    x, y = x.where(y.notna()), y.where(x.notna())
    x, y = x - x.mean(), y - y.mean()
    return ((x * y).sum() / ((x**2).sum() + 0.1)).to_numpy()


def _borrowing(log_sizes: pd.DataFrame, own: Mask) -> Floats:
    """Regress the size of each column that has its own units on that of the column most correlated with it."""
    slopes = np.zeros((len(own), len(own)))
    if own.any():
        correlation = np.nan_to_num(log_sizes.corr(min_periods=5).to_numpy()) * ~np.eye(len(own), dtype=bool)
        best, columns = correlation.argmax(axis=0), np.arange(len(own))
        found = _slopes(log_sizes[best].set_axis(columns, axis=1), log_sizes)
        slopes[best, columns] = np.where(own & (correlation[best, columns] > 0.5), found, 0)
    return slopes


def _ties(panel: Panel, scalable: Mask) -> tuple[Floats, Mask]:
    """Return the projection of log scales on those that preserve all exact relations, and the related columns.

    The terms of a sum share one scale, which is 1 if the sum has a constant. The scales of a product multiply as its
    factors do.
    """
    identity, sample = np.eye(panel.columns), blocks.sample(panel, _ROWS_FOR_RELATIONS)
    conditions, related = [*identity[~scalable]], np.zeros(panel.columns, dtype=bool)
    varying = np.flatnonzero(sample.varies)
    if len(varying) < 2:
        return identity, related
    sample = sample.with_values(sample.values[:, varying])
    transform = PowerTransform.fit(sample)
    for relation in ExactRelations.fit(transform.apply(sample), transform).found:
        members = identity[varying[relation.members]]
        related[varying[relation.members]] = True
        if relation.logarithmic:
            conditions.append(relation.weights @ members)
        elif abs(relation.constant) > 3 * relation.slack[0] + 1e-9:
            conditions += [*members]
        else:
            conditions += [*(members[1:] - members[0])]
    if not related.any():
        return identity, related
    return (identity - np.linalg.pinv(np.array(conditions)) @ np.array(conditions)).round(12), related
