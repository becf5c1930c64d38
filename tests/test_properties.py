"""What the default method promises on any table. Set GAPWEAVE_TABLES=1000 to try that many."""

import os

import numpy as np
import pandas as pd
import pytest
from generated_tables import generated_table

import gapweave as gw
from gapweave.core.geometry import gap_lengths
from gapweave.core.panel import Panel

SEEDS = range(int(os.environ.get("GAPWEAVE_TABLES", "4")))


# Tables that were once filled badly: a shower at the edge of a gap, a season in few cycles, a fill of exactly zero.
HARD_SEEDS = 21, 505, 974, 1066, 1221, 1530, 1659, 1685, 1763


@pytest.fixture(scope="module", params=sorted({*SEEDS, *HARD_SEEDS}))
def case(request):
    table = generated_table(request.param)
    return table, gw.fill(table.gappy, na="none")


def simple_fills(table):
    """A straight line, the last value and the last season, within each group."""

    def by_group(rule):
        return table.gappy.groupby(level=0, group_keys=False).apply(lambda part: rule(part).bfill())

    def last_season(part):
        return part.groupby(np.arange(len(part)) % table.season).ffill().fillna(part.interpolate())

    return [by_group(rule) for rule in (pd.DataFrame.interpolate, pd.DataFrame.ffill, last_season)]


def errors(table, filled):
    """The mean error of each column, in each group's own standard deviations."""
    deviation = table.truth.groupby(level=0).transform("std")
    return ((filled - table.truth).abs() / deviation.where(deviation > 0)).where(table.hidden).mean()


def test_no_fill_leaves_the_plausible_range(case):
    table, filled = case
    least, greatest = (table.truth.groupby(level=0).transform(end) for end in ("min", "max"))
    width = (greatest - least).where(greatest > least)
    assert not (np.maximum(least - filled, filled - greatest) > 2 * width).any(axis=None), table.description
    # A register that is counted back from its first reading may reach its start.
    only_rises = ~(table.gappy.groupby(level=0).ffill().groupby(level=0).diff() < 0).any()
    assert not ((filled == 0) & (table.gappy != 0).all() & ~only_rises).any(axis=None), table.description


def test_the_default_is_never_far_worse_than_a_simple_rule(case):
    table, filled = case
    best = np.min([errors(table, each) for each in simple_fills(table)], axis=0)
    # One gap is one draw, on which any rule may be lucky. The allowance for that shrinks with their effective number.
    lengths = gap_lengths(Panel.of_series(table.gappy.to_numpy()))
    gaps = table.hidden.sum(axis=0) ** 2 / np.maximum(lengths.sum(axis=0), 1)
    allowed = 1.3 * best + (best + 1) / np.maximum(gaps, 1) ** 0.75 + 0.02
    # But no luck makes the last season right all through a gap of many seasons.
    is_seasonal = (by_season := errors(table, simple_fills(table)[-1])) < 0.3 * errors(table, simple_fills(table)[0])
    allowed = np.where(
        is_seasonal & (lengths.max(axis=0) > 3 * table.season), np.minimum(allowed, by_season + 0.4), allowed
    )
    assert not (errors(table, filled) > allowed).any(), table.description


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_rescaling_a_column_rescales_its_fills(seed):
    table, factors = generated_table(seed), pd.Series([2.0**20, 1, 2.0**-30], [*"abc"])
    factors = factors[table.truth.columns]
    filled, rescaled = (gw.fill(each, na="none") for each in (table.gappy, table.gappy * factors))
    difference = ((rescaled / factors - filled).abs() / table.truth.groupby(level=0).transform("std")).where(
        table.hidden
    )
    assert not (difference.mean() > 0.1).any(), table.description


@pytest.mark.parametrize(
    "seed", [seed for seed in range(3 * len(SEEDS)) if generated_table(seed).truth.index[-1][0]][::8]
)
def test_rescaling_a_group_rescales_its_fills(seed):
    """The groups share a model, so the fills are alike in their errors and not to the last digit."""
    table = generated_table(seed)
    factors = np.where(table.truth.index.get_level_values(0) == 0, 2.0**-14, 1)[:, None]
    before, after = gw.fill(table.gappy, na="none"), gw.fill(table.gappy * factors, na="none") / factors
    assert not (errors(table, after) > 1.3 * errors(table, before) + 0.05).any(), table.description
