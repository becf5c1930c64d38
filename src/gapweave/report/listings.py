"""The rows of the page's tables, as dictionaries for its templates."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gapweave.pipeline.uncertainty import length_label
from gapweave.report import ranking
from gapweave.report.findings import Findings
from gapweave.report.ranking import SERIES, mean_errors
from gapweave.report.record import Record
from gapweave.tables.suspects import Reason

Row = dict[str, Any]

_SERIES_AND_GAPS_NAMED, _SUSPECT_RUNS_NAMED = 5, 10


@dataclass(frozen=True)
class Attention:
    """What the page opens with: the least trustworthy series, the longest gaps and the longest suspect runs."""

    series: list[Row]
    gaps: list[Row]
    suspects: list[Row]
    more_suspects: int

    @classmethod
    def of(cls, record: Record, series: pd.DataFrame) -> Self:
        worst = series[(series["score"] >= 0) & (series["missing"] + series["suspect"] > 0)]
        suspects = ranking.suspect_runs(record)
        named = suspects.head(_SUSPECT_RUNS_NAMED)
        return cls(
            named_rows(record, worst.head(_SERIES_AND_GAPS_NAMED).reset_index()),
            named_rows(record, ranking.longest_gaps(record, _SERIES_AND_GAPS_NAMED)),
            named_rows(record, named.assign(reason=[Reason(number).word for number in named["reason"]])),
            len(suspects) - len(named),
        )

    @property
    def groups(self) -> list[int]:
        return [row["group"] for row in (*self.series, *self.gaps, *self.suspects)]


def named_rows(record: Record, table: pd.DataFrame, details: pd.DataFrame | None = None) -> list[Row]:
    """Return each row with the ``name`` of its series, or of its column if it has no group, and with its ``details``.

    Those are the rows of the second table that belong to the same series.
    """
    keys = [key for key in SERIES if key in table]
    groups = table["group"].to_numpy(int) if "group" in table else None
    by_series: dict[tuple[int, ...], list[Row]] = {}
    for row in [] if details is None else _records(record, details):
        by_series.setdefault(tuple(row[key] for key in keys), []).append(row)
    return [
        row | {"name": name, "details": by_series.get(tuple(row[key] for key in keys), [])}
        for row, name in zip(_records(record, table), record.series_labels(groups, table["column"]), strict=True)
    ]


def errors_by_series(record: Record, findings: Findings, listed: pd.DataFrame) -> list[Row]:
    """Return the errors of these ranked series, with those by length of gap as their details."""
    table = listed.reset_index()
    table = table.join(findings.by_column["total_bias"], "column") if record.groups == 1 else table
    return named_rows(record, table, _by_length(findings, listed, SERIES))


def errors_by_column(record: Record, findings: Findings, series: pd.DataFrame, most: int) -> list[Row]:
    """Return the errors of the columns over all groups, in the order of their least trustworthy series."""
    table = series.groupby("column", sort=False)[["filled", "poor", "empty", "cells"]].sum()
    table = table.assign(missing=(table["filled"] + table["empty"]) / table["cells"])
    table = table[table["missing"] > 0].head(most).join(mean_errors(findings, series["spread"], ["column"]))
    table = table.join(findings.by_column["total_bias"]).reset_index()
    return named_rows(record, table, _by_length(findings, series, ["column"]))


def _by_length(findings: Findings, series: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    table = mean_errors(findings, series["spread"], [*keys, "length_bin", "checked"]).reset_index()
    table = table.sort_values(["length_bin", "checked"], ascending=[True, False])
    return table.assign(gap_length=table["length_bin"].map(length_label))


def _records(record: Record, table: pd.DataFrame) -> list[Row]:
    """Say in each row whether its column holds states, and whether it has a bias. States and directions have none."""
    states, angles = np.array([(bool(kind.states), bool(kind.period)) for kind in record.kinds])[table["column"]].T
    return table.assign(states=states, has_bias=~(states | angles)).to_dict("records")
