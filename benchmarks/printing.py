"""The costs of a part as a Markdown table."""

from collections.abc import Callable, Iterator, Sequence

from jobs import Job
from measure import Cost

Costs = dict[str, Cost]
"""By the name of the shape."""


def table(jobs: Sequence[Job], shapes: Sequence[str], costs_of: Callable[[Job], Costs]) -> Iterator[str]:
    """Its lines, each as soon as it is measured. A peer stands below the last job that it is set against."""
    peers = [job.peer for job in jobs]
    growth = {"usual", "tenfold"} <= set(shapes)
    headings = ["", *shapes, *["Growth"] * growth, *["Slower than its peer"] * any(peers)]
    yield _line(headings)
    yield "|---" * len(headings) + "|"

    def row(label: str, costs: Costs, comparison: str) -> str:
        cells = [label, *(_cell(costs[shape]) for shape in shapes)]
        if growth:
            cells.append(_ratio(costs["tenfold"], costs["usual"]))
        return _line(cells + [comparison] * any(peers))

    for at, job in enumerate(jobs):
        yield row(job.label, costs_of(job), _comparison(costs_of(job), costs_of(job.peer)) if job.peer else "")
        if job.peer and job.peer not in peers[at + 1 :]:
            yield row(f"*{job.peer.label}*", costs_of(job.peer), "")


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _cell(cost: Cost) -> str:
    if cost.failure:
        return "failed"
    return f">{cost.seconds:g}" if cost.stopped else f"{_rounded(cost.seconds)} ({cost.megabytes:,.0f})"


def _ratio(cost: Cost, base: Cost) -> str:
    if cost.failure or base.failure or base.stopped:
        return ""
    return f"{'>' * cost.stopped}{_rounded(cost.seconds / base.seconds)}x"


def _comparison(ours: Costs, theirs: Costs) -> str:
    remarks = []
    for shape, cost in ours.items():
        peer = theirs[shape]
        if cost.failure or peer.failure or (cost.stopped and peer.stopped):
            remarks.append(f"{shape} unknown")
        elif cost.seconds > peer.seconds and not peer.stopped:
            remarks.append(f"{shape} {_ratio(cost, peer)}")
    return ", ".join(remarks) or "no"
