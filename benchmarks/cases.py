"""A generated table, with what jobs start from: its files, its fill and its fitted imputers, each made once."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
from inputs import Shape

import gapweave as gw

STREAMED_ROWS = 20


@dataclass(frozen=True)
class Format:
    """A kind of file, and how pandas reads and writes it."""

    file_name: str
    read: Callable[..., pd.DataFrame] = pd.read_csv
    write: Callable[..., None] = pd.DataFrame.to_csv
    dialect: dict[str, object] = field(default_factory=dict)
    decimals: int = 2


FORMATS = {
    "CSV": Format("plain.csv"),
    "CSV, decimal commas": Format("commas.csv", dialect={"sep": ";", "decimal": ","}),
    "CSV, full precision": Format("precise.csv", decimals=15),
    "CSV, all quoted": Format("quoted.csv", dialect={"quoting": csv.QUOTE_ALL}),
    "CSV, gzip": Format("packed.csv.gz"),
    "Parquet": Format("table.parquet", pd.read_parquet, pd.DataFrame.to_parquet),
    "xlsx": Format("book.xlsx", pd.read_excel, pd.DataFrame.to_excel),
}


@dataclass
class Case:
    shape: Shape
    seed: int
    folder: Path

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.shape.gappy(self.seed)

    @cached_property
    def numbers(self) -> pd.DataFrame:
        return self.table.select_dtypes("number")

    @property
    def grouping(self) -> dict[str, str]:
        return {"by": "station"} if self.shape.groups > 1 else {}

    @cached_property
    def result(self) -> "gw.Reconstruction":
        return gw.reconstruct(self.table, **self.grouping)

    @cached_property
    def imputer(self) -> "gw.Imputer":
        return gw.Imputer(**self.grouping).fit(self.table)

    @cached_property
    def causal_imputer(self) -> "gw.Imputer":
        return gw.Imputer(causal=True, **self.grouping).fit(self.table)

    @cached_property
    def model_file(self) -> Path:
        self.imputer.save(path := self.folder / "model.gapweave")
        return path

    def file(self, kind: Format) -> Path:
        if not (path := self.folder / kind.file_name).exists():
            kind.write(self.table.round(kind.decimals).reset_index(), path, index=False, **kind.dialect)
        return path

    def next_rows(self) -> list[pd.DataFrame]:
        """Single rows that continue the last group."""
        last = self.table.iloc[-STREAMED_ROWS:]
        later = last.set_axis(last.index + pd.Timedelta(hours=STREAMED_ROWS))
        return [later.iloc[[row]] for row in range(len(later))]
