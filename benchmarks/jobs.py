"""What is timed. A job makes ready, from a case, a call or a command; only that is measured."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from pathlib import Path

import feature_jobs
import peer_jobs
from cases import FORMATS, STREAMED_ROWS, Case, Format
from measure import Command, Work

import gapweave as gw
from gapweave.experiments.thesis.protocol import EIGHT
from gapweave.io import formats
from gapweave.io.completion import Completion
from gapweave.io.options import ReadOptions
from gapweave.methods.neural.base import NeuralMethod
from gapweave.methods.registry import FILLERS, FORECASTERS

HORIZON = 24
UPDATES = 20
EVERY_SHAPE = ("tiny", "usual", "tenfold", "single", "wide", "groups", "1%", "90%", "half-gap")
SIZES = ("tiny", "usual", "tenfold", "wide", "groups")


@dataclass(frozen=True)
class Job:
    label: str
    ready: Callable[[Case], Work]
    peer: "Job | None" = None


@dataclass(frozen=True)
class Part:
    """A table of the benchmark.

    Attributes:
        shapes: Those that it runs unless others are asked for.
        limit: The seconds after which a run is stopped, likewise.
    """

    title: str
    jobs: Callable[[], Iterator[Job]]
    shapes: tuple[str, ...]
    limit: float = 10


def calling(function: Callable[..., object], *arguments: object, **keywords: object) -> Callable[[Case], Work]:
    """One of the public functions, on the case's table."""
    return lambda case: partial(function, case.table, *arguments, **case.grouping, **keywords)


def _peer(label: str, fill: Callable[[Case], object]) -> Job:
    return Job(label, lambda case: partial(fill, case))


_FILL_PEERS = {
    **dict.fromkeys(("gaussian", "mf", "mice"), _peer("scikit-learn `IterativeImputer`", peer_jobs.iterative_imputer)),
    **dict.fromkeys(EIGHT, _peer("statsmodels local linear trend", peer_jobs.local_linear_trend)),
    "linear": _peer("pandas `interpolate`", peer_jobs.interpolate),
    "locf": _peer("pandas `ffill`", peer_jobs.ffill),
    "mean": _peer("pandas `fillna`", peer_jobs.fillna),
    "knn": _peer("scikit-learn `KNNImputer`", peer_jobs.knn_imputer),
    "spline": _peer("csaps", peer_jobs.smoothing_spline),
}


NETWORKS = [name for name in FILLERS.paths if issubclass(FILLERS.method_class(name), NeuralMethod)]
OTHER_FILLERS = [name for name in FILLERS.paths if name not in (*NETWORKS, *EIGHT)]


def fills(names: Sequence[str]) -> Iterator[Job]:
    for name in names:
        method, label = FILLERS.resolve(name), f"`{name}`"
        if name in NETWORKS:
            method, label = replace(method, max_updates=UPDATES), f"{label}, {UPDATES} updates"
        yield Job(label, calling(gw.fill, method), _FILL_PEERS.get(name))


def forecasts() -> Iterator[Job]:
    return (Job(f"`{name}`", calling(gw.forecast, HORIZON, name)) for name in FORECASTERS.paths)


def uncertainty() -> Iterator[Job]:
    def after_fill(use: Callable[["gw.Reconstruction"], object]) -> Callable[[Case], Work]:
        return lambda case: partial(use, case.result)

    yield Job("`gaps`", calling(gw.gaps))
    yield Job("`accuracy`", after_fill(lambda result: result.accuracy))
    yield Job("`interval`", after_fill(lambda result: result.interval(0.9)))
    yield Job("`draws(5)`", after_fill(lambda result: result.draws(5)))
    yield Job("`plot`, saved", after_fill(lambda result: result.plot().savefig(BytesIO())))
    yield Job("`to_html`", after_fill(lambda result: result.to_html()))
    yield Job("`compare` of `gaussian`, `linear`", calling(gw.compare, methods=["gaussian", "linear"]))


def features() -> Iterator[Job]:
    yield Job("`using=`", feature_jobs.drivers)
    yield Job("`totals=`, weekly bills", feature_jobs.bills)
    yield Job("`totals=`, a register", feature_jobs.register)
    yield Job("`aggregate` by day, with its fill", feature_jobs.aggregate)
    yield Job("`screen`", calling(gw.screen))
    yield Job("`categorical=`, one column by `weave`", feature_jobs.states)
    yield Job("`variable=`, a long table", feature_jobs.long_table)
    yield Job("`step=` of 15 minutes", calling(gw.fill, "linear", step="15min"))
    yield Job("`step=` of a day", calling(gw.fill, "linear", step="1D"))


def imputers() -> Iterator[Job]:
    def stream(imputer: "gw.Imputer", batches: list) -> list:
        return [imputer.update(rows) for rows in batches]

    yield Job("`transform`", lambda case: partial(case.imputer.transform, case.table))
    yield Job("`save`", lambda case: partial(case.imputer.save, case.folder / "saved.gapweave"))
    yield Job("`load`", lambda case: partial(gw.Imputer.load, case.model_file))
    yield Job("Causal `fit`", lambda case: partial(gw.Imputer(causal=True, **case.grouping).fit, case.table))
    yield Job("Causal `transform`", lambda case: partial(case.causal_imputer.transform, case.table))
    yield Job(
        f"`update`, {STREAMED_ROWS} single rows", lambda case: partial(stream, case.causal_imputer, case.next_rows())
    )


def _reading(kind: Format, case: Case) -> Work:
    path = case.file(kind)
    return lambda: formats.read(path, ReadOptions()).frame


def _writing(kind: Format, case: Case) -> Work:
    path = case.file(kind)
    source = formats.read(path, ReadOptions())
    result = gw.reconstruct(source.frame, "linear", **case.grouping)

    def write() -> None:
        with path.with_name(f"out-{path.name}").open("wb") as stream:
            formats.write(source, Completion.of(source.frame, result), path, stream)

    return write


def _pandas_reading(kind: Format, case: Case) -> Work:
    return partial(kind.read, case.file(kind), **kind.dialect)


def _pandas_writing(kind: Format, case: Case) -> Work:
    complete = case.table.round(kind.decimals).ffill().bfill().reset_index()
    return partial(kind.write, complete, case.folder / f"out-{kind.file_name}", index=False, **kind.dialect)


def files(names: tuple[str, ...] = tuple(FORMATS)) -> Iterator[Job]:
    for name in names:
        for verb, ours, theirs in ("Read", _reading, _pandas_reading), ("Write", _writing, _pandas_writing):
            kind = FORMATS[name]
            yield Job(f"{verb} {name}", partial(ours, kind), Job("pandas", partial(theirs, kind)))


def _command(line: str, case: Case) -> Command:
    """With an empty Numba cache, as on the first run after installation."""
    words = [Path(sys.executable).with_name("gapweave")]
    for word in line.split():
        if word == "IN":
            words += [case.file(FORMATS["CSV"]), *(f"--{name}={value}" for name, value in case.grouping.items())]
        else:
            words.append(case.model_file if word == "MODEL" else word.replace("OUT", str(case.folder / "out")))
    return Command(words, {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=case.folder)})


def _commands(*lines: str) -> Iterator[Job]:
    return (Job(f"`gapweave {line}`", partial(_command, line)) for line in lines)


def commands() -> Iterator[Job]:
    imports = "import pandas, sklearn.ensemble"
    yield Job(f'`python -c "{imports}"`', lambda _: Command([sys.executable, "-c", imports], {}))
    yield from _commands(
        "--help",
        "gaps IN",
        "fill IN -o OUT.csv",
        "fill IN -o OUT.csv --interval 0.9 --report OUT.html",
        "fill IN -o OUT.csv --draws 5",
        "fill IN -o OUT.csv --model MODEL",
        f"forecast IN -o OUT.csv --horizon {HORIZON}",
        "compare IN --method gaussian,linear",
    )


def large() -> Iterator[Job]:
    yield Job("`fill`", calling(gw.fill))
    yield from files(("CSV",))


PARTS = {
    "fill": Part("Fill methods", partial(fills, OTHER_FILLERS), EVERY_SHAPE, limit=12),
    "thesis": Part("The thesis chapter's fillers", partial(fills, EIGHT), (*SIZES, "single", "90%"), limit=5),
    "networks": Part("Networks, trained briefly", partial(fills, NETWORKS), ("tiny", "usual", "wide", "groups")),
    "forecast": Part(f"Forecasts of {HORIZON} rows", forecasts, SIZES, limit=6),
    "uncertainty": Part("Gaps, uncertainty and reports", uncertainty, SIZES),
    "features": Part("Drivers, totals, screening and other layouts", features, ("usual", "tenfold", "groups")),
    "imputer": Part("A fitted `Imputer`", imputers, ("usual", "groups")),
    "files": Part("Readers and writers", files, ("tiny", "usual", "wide")),
    "commands": Part("The command line", commands, ("tiny", "usual"), limit=30),
    "large": Part("Large tables", large, ("million", "widest"), limit=60),
}
