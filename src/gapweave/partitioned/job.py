"""A fill of a table in partitions: count, sample and fit at once, then lay out the tasks that fill it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import getitem
from typing import Self

import dask
import numpy as np
from dask.task_spec import TaskRef

from gapweave.core.errors import DataError, OptionError
from gapweave.filling import grouping_notes
from gapweave.fitted import Fitted
from gapweave.frames.kinds import learn_kinds
from gapweave.frames.options import Options, gap_limit
from gapweave.frames.reading import Reading, read
from gapweave.frames.schema import Schema
from gapweave.frames.wording import spelled
from gapweave.methods.base import LEAST_CONTEXT, Method
from gapweave.partitioned.census import Axes, Census
from gapweave.partitioned.graph import Graph
from gapweave.partitioned.parcel import Shipment, exchange, numbering_rows_within
from gapweave.partitioned.pieces import fill_piece
from gapweave.partitioned.plan import Plan
from gapweave.partitioned.returns import Homes
from gapweave.partitioned.sample import Sample
from gapweave.partitioned.stretches import Stretch, margin, stretches_of
from gapweave.partitioned.versions import check_worker_versions

_CELLS_PER_TASK = 4_000_000
# A row's time, group and place take as much memory as several columns do.
_LEAST_WIDTH = 8
_MOST_SERIES, _FEW_GROUPS = 1000, 20


def rows_per_task(columns: int) -> int:
    """Users set the cells in Dask's configuration. They do not follow the workers, so neither do the fills."""
    cells = dask.config.get("gapweave.cells-per-task", _CELLS_PER_TASK)
    if not isinstance(cells, int | float) or not cells >= 1000:
        raise OptionError(f"Dask's setting gapweave.cells-per-task must be a number from 1000 up, not {cells!r}.")
    return max(int(cells) // max(columns, _LEAST_WIDTH), 1)


@dataclass(frozen=True)
class Tasks:
    """
    Attributes:
        partitions: For each partition that has rows, its filled parcel.
        tallies: The ``Tally`` of each piece.
    """

    partitions: dict[int, TaskRef]
    tallies: list[TaskRef]


@dataclass(frozen=True)
class Job:
    """
    Attributes:
        parcels: For each partition that has rows, its parcel as it was read.
        reading: Of the sample and its witnesses.
    """

    graph: Graph
    parcels: dict[int, TaskRef]
    census: Census
    sample: Sample
    reading: Reading
    fitted: Fitted

    @classmethod
    def prepared(cls, graph: Graph, partitions: Sequence[TaskRef], options: Options, how: Method | Fitted) -> Self:
        """Read the table twice, and fit the method unless it is fitted already."""
        check_worker_versions()
        axes = Axes(how.schema) if isinstance(how, Fitted) else Axes.probed(graph, partitions, options)
        census = Census.taken(graph, partitions, axes, rows_per_task(axes.schema.width))
        parcels = census.parcels(graph, partitions)
        refs, stated = list(parcels.values()), None if isinstance(how, Fitted) else options.groups
        sample = Sample.drawn(graph, refs, census, *_sample_size(census, stated))
        if isinstance(how, Fitted):
            with numbering_rows_within("the sample"):
                return cls(graph, parcels, census, sample, how.read(sample.evidence), how)

        with numbering_rows_within("the sample"):
            reading = read(sample.evidence, options)
            if wider := sample.widened(graph, refs, census, reading):
                sample, reading = wider, read(wider.evidence, options)
        if reading.clock.hands != axes.schema.hands:
            raise DataError(
                f"Parts of the table disagree on what tells the time, or how it is written: some give "
                f"{reading.clock.source}. State it with {spelled('time')} and {spelled('time_format')}."
            )
        kinds, notes = learn_kinds(reading, options)
        schema = Schema.of(reading, kinds)
        examples = schema.read(sample.examples, options)
        pooling = options if sample.every_group else replace(options, groups="pooled")
        fitted = Fitted.of_reading(examples, how, pooling, schema, kinds)
        notes += grouping_notes(fitted.arrangement, len(census.groups), options.groups)
        return cls(graph, parcels, census, sample, reading, replace(fitted, notes=tuple(notes)))

    def filled(self) -> Tasks:
        """Index the gaps of the long series, and add the tasks of the fill to the graph."""
        graph, census, context = self.graph, self.census, self._context()
        piece_rows, sizes = rows_per_task(census.axes.schema.width), np.diff(census.starts)
        plan = Plan.of(census, piece_rows, context, self.reading.timeline.step, self.fitted.grouping == "linked")
        if plan.cuts and self.fitted.causal:
            raise OptionError(
                f"A causal model must see each series in one piece, of at most {piece_rows:,} rows. Feed this table "
                "to Imputer.update batch by batch."
            )
        links, homes = plan.links(census), Homes.of(census)
        the_plan, the_homes, fitted = map(graph.share, (plan, homes, self.fitted))

        outward = [
            Shipment(graph.add(Plan.routed, the_plan, self.parcels[partition]), pieces.to_numpy(), sizes[partition])
            for partition, pieces in links.groupby("partition")["piece"]
        ]
        cores = exchange(graph, outward, piece_rows)
        stretches = stretches_of(graph, plan, cores, fitted)

        back, tallies = [], []
        for piece, partitions in links.groupby("piece")["partition"]:
            stretch, targets = stretches.get(piece, Stretch()), partitions.to_numpy()
            before = graph.add(margin, cores[piece - 1], context, 1) if stretch.start > -np.inf else None
            after = graph.add(margin, cores[piece + 1], context, -1) if stretch.stop < np.inf else None
            both = graph.add(fill_piece, fitted, the_homes, stretch, before, cores[piece], after)
            if self.fitted.options.insert_rows:
                targets = homes.reached(targets, stretch.anchors)
            back.append(Shipment(graph.add(getitem, both, 0), targets, census.rows / len(cores)))
            tallies.append(graph.add(getitem, both, 1))
        returned = exchange(graph, back, piece_rows)
        return Tasks({at: graph.add(Homes.assembled, the_homes, each, at) for at, each in returned.items()}, tallies)

    def _context(self) -> int:
        """The rows of each group that a stretch needs on either side."""
        limit = gap_limit(self.fitted.options.max_gap)
        # On a grid the anchors' times give a gap's length. Irregular rows must be there to be counted.
        counted = limit.size + 2 if limit and not limit.is_duration and not self.reading.timeline.grid else 0
        return int(max(self.fitted.reach, LEAST_CONTEXT, min(counted, self.census.rows)))


def _sample_size(census: Census, stated: str | None) -> tuple[int, bool]:
    """The rows of the sample, and whether it is of every group. It is, wherever groups might be told apart."""
    groups, columns = len(census.groups), len(census.axes.schema.templates)
    every_group = groups <= _FEW_GROUPS or groups * columns <= _MOST_SERIES
    tasks = min(max(groups, 2), 6) if every_group else 2
    rows = int(rows_per_task(columns) * min(tasks, max(_LEAST_WIDTH / columns, 1)))
    if stated in ("linked", "separate") and not every_group and census.rows > rows:
        raise OptionError(
            f"{spelled('groups', stated)} needs every group in the sample, and that holds at most {_MOST_SERIES:,} "
            f"series: here are {groups:,} groups of {columns:,}. Use {spelled('groups', 'pooled')}."
        )
    return rows, every_group or census.rows <= rows
