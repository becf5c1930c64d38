"""The steps of a fill on Dask. Counting, sampling and fitting run at once, and the filling is laid out as tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import getitem
from typing import Self

import dask
import numpy as np
from dask.task_spec import TaskRef

from gapweave.core.blocks import LEAST_CONTEXT
from gapweave.core.errors import DataError, OptionError
from gapweave.distributed.chunk import numbering_rows_within
from gapweave.distributed.graph import TaskGraph
from gapweave.distributed.keys import KeyColumns
from gapweave.distributed.pieces import fill_piece, has_totals, report_on_totals
from gapweave.distributed.plan import PiecePlan
from gapweave.distributed.reassembly import Reassembly
from gapweave.distributed.regrouping import PendingChunk, regroup
from gapweave.distributed.sample import Sample
from gapweave.distributed.shared_totals import shares_of
from gapweave.distributed.statistics import PartitionStatistics
from gapweave.distributed.stretches import Stretch, margin, stretches_of
from gapweave.distributed.versions import check_worker_versions
from gapweave.methods.base import Method
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.fitting import fit, screened_for
from gapweave.tables.bills import billed_columns
from gapweave.tables.kinds import learn_kinds
from gapweave.tables.long_table import as_given
from gapweave.tables.options import Options, gap_limit, is_table_of_totals
from gapweave.tables.parsing import ParsedTable, read
from gapweave.tables.pivoting import guess_note
from gapweave.tables.schema import Schema
from gapweave.tables.variables import MOST_EVIDENT_VARIABLES
from gapweave.tables.wording import spelled

_CELLS_PER_TASK = 4_000_000
# A row's time, group and place take as much memory as several columns do.
_LEAST_WIDTH = 8
_MOST_SERIES, _FEW_GROUPS = 1000, 20


def rows_per_task(columns: int) -> int:
    """Return the number of rows in a piece.

    It comes from Dask's configuration and not from the size of the cluster, so the fills do not depend on the workers.
    """
    cells = dask.config.get("gapweave.cells-per-task", _CELLS_PER_TASK)
    if not isinstance(cells, int | float) or not cells >= 1000:
        raise OptionError(f"Dask's setting gapweave.cells-per-task must be a number from 1000 up, not {cells!r}.")
    return max(int(cells) // max(columns, _LEAST_WIDTH), 1)


@dataclass(frozen=True)
class PieceTasks:
    """The final tasks of a fill.

    Attributes:
        partitions: The filled chunk of each partition that has rows.
        counts: The ``PieceCounts`` of each piece.
    """

    partitions: dict[int, TaskRef]
    counts: list[TaskRef]


@dataclass(frozen=True)
class DistributedJob:
    """A table in partitions, with the model that was fitted on a sample of it.

    Attributes:
        chunks: The unfilled chunk of each partition that has rows.
        parsed: The parsed sample, including the extreme rows.
    """

    graph: TaskGraph
    chunks: dict[int, TaskRef]
    stats: PartitionStatistics
    sample: Sample
    parsed: ParsedTable
    fitted: Fitted

    @classmethod
    def prepared(cls, graph: TaskGraph, partitions: Sequence[TaskRef], options: Options, how: Method | Fitted) -> Self:
        """Collect statistics in one pass and a sample in another, and fit the method unless it is fitted already."""
        check_worker_versions()
        if options.step is not None:
            raise OptionError(
                f"{spelled('step')} needs each series in memory. Use it on one group or one file at a time."
            )
        if options.until is not None:
            raise OptionError(
                f"{spelled('until')} needs the whole table in memory. Append an empty row at that time to each group, "
                "and have the absent rows inserted."
            )
        keys = KeyColumns.of(how.schema) if isinstance(how, Fitted) else KeyColumns.inferred(graph, partitions, options)
        stats = PartitionStatistics.collected(graph, partitions, keys, rows_per_task(keys.schema.width))
        chunks = stats.chunks(graph, partitions)
        refs, stated = list(chunks.values()), None if isinstance(how, Fitted) else options.groups
        sample = Sample.drawn(graph, refs, stats, *_sample_size(stats, stated))
        if isinstance(how, Fitted):
            with numbering_rows_within("the sample"):
                return cls(graph, chunks, stats, sample, how.read(sample.for_inference), how)

        variables, is_guess = keys.schema.variables, options.variable is None
        if is_guess:
            # The rows were grouped by that guess, so it must hold for the sample too.
            options = replace(options, variable=keys.schema.names[variables.position] if variables else "none")
            if variables and sample.chunk.series(by_group=False).max() >= MOST_EVIDENT_VARIABLES:
                return cls.prepared(graph, partitions, replace(options, variable="none"), how)
        with numbering_rows_within("the sample"):
            parsed = read(sample.for_inference, options)
            if wider := sample.widened(graph, refs, stats, parsed):
                sample, parsed = wider, read(wider.for_inference, options)
        if parsed.clock.time_fields != keys.schema.time_fields:
            raise DataError(
                f"Parts of the table disagree on what tells the time, or how it is written: some give "
                f"{parsed.clock.source}. State it with {spelled('time')} and {spelled('time_format')}."
            )
        parsed = screened_for(how, parsed, options)
        kinds, notes = learn_kinds(parsed, options)
        schema = Schema.of(parsed, kinds)
        training = screened_for(how, schema.read(sample.for_fitting, options), options)
        pooling = options if sample.every_group else replace(options, groups="pooled")
        fitted = fit(training, pooling, how, settled=(schema, kinds))
        assert fitted.fills
        notes += fitted.fills.arrangement.notes(len(stats.groups), options.groups)
        notes += [guess_note(parsed.table, variables.position)] if variables and is_guess else []
        fitted = replace(fitted, notes=tuple(notes)).changed(mask=options.mask, using=options.using)
        return cls(graph, chunks, stats, sample, parsed, fitted)

    def filled(self) -> PieceTasks:
        """Find the readings on either side of each stretch, and add the tasks of the fill to the graph."""
        graph, stats, context = self.graph, self.stats, self._context()
        # A long table whose variables have times of their own is filled as a much wider one.
        cells_in_row = self.parsed.panel.values.size // as_given(self.parsed).panel.rows
        piece_rows, sizes = rows_per_task(max(stats.keys.schema.width, cells_in_row)), np.diff(stats.starts)
        linked, uncut = self.fitted.grouping == "linked", _has_bills_and_register(self.fitted, self.parsed)
        plan = PiecePlan.of(stats, piece_rows, context, self.parsed.timeline.step, linked, uncut)
        if plan.cuts and self.fitted.causal:
            raise OptionError(
                f"A causal model must see each series in one piece, of at most {piece_rows:,} rows. Feed this table "
                "to Imputer.update batch by batch."
            )
        links, reassembly = plan.links(stats), Reassembly.of(stats)
        shared_plan, shared_reassembly, fitted = map(graph.share, (plan, reassembly, self.fitted))

        outward = [
            PendingChunk(
                graph.add(PiecePlan.routed, shared_plan, self.chunks[partition]), pieces.to_numpy(), sizes[partition]
            )
            for partition, pieces in links.groupby("partition")["piece"]
        ]
        cores = regroup(graph, outward, piece_rows)
        stretches = stretches_of(graph, plan, cores, fitted)

        def chunks_of(piece: int, stretch: Stretch) -> tuple[TaskRef | None, TaskRef, TaskRef | None]:
            before = graph.add(margin, cores[piece - 1], context, 1) if stretch.start > -np.inf else None
            after = graph.add(margin, cores[piece + 1], context, -1) if stretch.stop < np.inf else None
            return before, cores[piece], after

        if stretches and has_totals(self.fitted):
            tasks = (graph.add(report_on_totals, fitted, each, *chunks_of(at, each)) for at, each in stretches.items())
            shares = shares_of(dict(zip(stretches, graph.compute(tasks), strict=True)))
            stretches = {piece: replace(each, shares=shares.get(piece)) for piece, each in stretches.items()}

        back, counts = [], []
        for piece, partitions in links.groupby("piece")["partition"]:
            stretch, targets = stretches.get(piece, Stretch()), partitions.to_numpy()
            both = graph.add(fill_piece, fitted, shared_reassembly, stretch, *chunks_of(piece, stretch))
            if self.fitted.options.insert_rows:
                targets = reassembly.receiving(targets, stretch.anchors)
            back.append(PendingChunk(graph.add(getitem, both, 0), targets, stats.rows / len(cores)))
            counts.append(graph.add(getitem, both, 1))
        returned = regroup(graph, back, piece_rows)
        return PieceTasks(
            {at: graph.add(Reassembly.assembled, shared_reassembly, each, at) for at, each in returned.items()}, counts
        )

    def _context(self) -> int:
        """Return how many rows of each group a stretch needs on either side."""
        limit = gap_limit(self.fitted.options.max_gap)
        # On a grid, a gap's length follows from the times of its ends. With irregular times, its rows are counted.
        counted = limit.size + 2 if limit and not limit.is_duration and not self.parsed.timeline.grid else 0
        return int(max(self.fitted.reach, LEAST_CONTEXT, min(counted, self.stats.rows)))


def _has_bills_and_register(fitted: Fitted, parsed: ParsedTable) -> bool:
    """Whether a column has both. Each gap across the end of a bill then ties that bill to the next, without limit."""
    billed = billed_columns(parsed, fitted.options.totals) if is_table_of_totals(fitted.options.totals) else {}
    return any(kind.intervals and kind.intervals.column in billed for kind in fitted.kinds)


def _sample_size(stats: PartitionStatistics, stated: str | None) -> tuple[int, bool]:
    """Return the sample's size in rows, and whether it covers every group.

    It covers every group unless there are too many to give each a model of its own.
    """
    groups, columns = len(stats.groups), len(stats.keys.schema.templates)
    every_group = groups <= _FEW_GROUPS or groups * columns * stats.keys.variables <= _MOST_SERIES
    tasks = min(max(groups, 2), 6) if every_group else 2
    rows = int(rows_per_task(columns) * min(tasks, max(_LEAST_WIDTH / columns, 1)))
    if stated in ("linked", "separate") and not every_group and stats.rows > rows:
        raise OptionError(
            f"{spelled('groups', stated)} needs every group in the sample, and that holds at most {_MOST_SERIES:,} "
            f"series: here are {groups:,} groups of {columns * stats.keys.variables:,}. "
            f"Use {spelled('groups', 'pooled')}."
        )
    return rows, every_group or stats.rows <= rows
