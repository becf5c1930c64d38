import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from gapweave.distributed.chunk import Chunk
from gapweave.distributed.graph import TaskGraph
from gapweave.distributed.regrouping import PendingChunk, regroup


def pending(graph, targets, start=0):
    targets = np.array(targets)
    chunk = Chunk(pd.DataFrame({"row": start + np.arange(len(targets))}), {"target": targets})
    return PendingChunk(graph.share(chunk), np.unique(targets), len(targets))


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(0, 300), min_size=1, max_size=30), min_size=1, max_size=6), st.integers(1, 50))
def test_every_row_arrives_once_and_in_order(chunks, most_rows):
    graph, starts, targets = TaskGraph(), np.cumsum([0, *map(len, chunks)]), np.concatenate(chunks)
    delivered = regroup(graph, [pending(graph, *each) for each in zip(chunks, starts, strict=False)], most_rows)
    assert sorted(delivered) == sorted({*targets})
    for target, chunk in zip(delivered, graph.compute(delivered.values()), strict=True):
        assert chunk.frame["row"].tolist() == np.flatnonzero(targets == target).tolist()


def test_tasks_do_not_grow_with_the_square_of_the_partitions():
    graph = TaskGraph()
    regroup(graph, [pending(graph, range(256)) for _ in range(256)], 256)
    assert len(graph.tasks) < 256**2 / 6
