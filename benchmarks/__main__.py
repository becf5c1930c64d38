"""Time every feature on generated tables, beside its fastest peer, and print Markdown: python benchmarks [PART ...]

The networks need the extra ``neural``, and csaps and statsmodels come with ``bench``. The scripts in this folder that
have a command of their own compare errors on real data, or need a GPU or a cluster.
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from cases import Case
from inputs import SHAPES, Shape
from jobs import EVERY_SHAPE, PARTS, Job
from measure import Cost, measure
from printing import table

# Loaded here once, and not again in each of some hundreds of processes.
PRELOADED = [
    "csaps",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "numba",
    "openpyxl",
    "pyarrow.parquet",
    "scipy.interpolate",
    "sklearn.impute",
    "statsmodels.tsa.statespace.structural",
    "torch._dynamo",
    "gapweave.api",
]
WARM_UP = Shape(40, 2)
BRIEF_SECONDS, BRIEF_REPEATS = 0.02, 3
LEGEND = (
    "A cell is seconds, and in brackets megabytes: the rise in resident memory during a call, or a command's whole "
    "peak. `>` marks a run that was stopped. Growth is the time of tenfold over that of usual. Peers are in italics."
)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="rows whose label holds one")
    shapes = f"{', '.join(SHAPES)}; or all, for the first nine (default: some for each part)".replace("%", "%%")
    parser.add_argument("--shapes", nargs="+", choices=[*SHAPES, "all"], metavar="SHAPE", help=shapes)
    parser.add_argument("--limit", type=float, help="stop a run after so many seconds (default: 5 to 60, by part)")
    parser.add_argument("--seed", type=int, default=0, help="of the tables")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a machine that is not quiet")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if "all" in (options.shapes or ()):
        options.shapes = EVERY_SHAPE
    return options


def run(options: argparse.Namespace, folder: str) -> list[str]:
    """Print the tables, and return what failed."""
    failures = []

    @cache
    def case(shape: Shape) -> Case:
        return Case(shape, options.seed, Path(tempfile.mkdtemp(dir=folder)))

    def cost(job: Job, shape: str, limit: float) -> Cost:
        try:
            once = partial(measure, job.ready(case(SHAPES[shape])), job.ready(case(WARM_UP)), limit, options.cpu)
            least = once()
        except Exception as error:
            least = Cost(0, failure=repr(error))
        if least.failure:
            failures.append(f"{job.label} on {shape}: {least.failure}")
        elif least.seconds < BRIEF_SECONDS:
            least = min(least, *(once() for _ in range(BRIEF_REPEATS - 1)), key=lambda each: each.seconds)
        return least

    def costs(shapes: list[str], limit: float, job: Job) -> dict[str, Cost]:
        return {shape: cost(job, shape, limit) for shape in shapes}

    chosen = [(part, options.shapes or part.shapes) for part in map(PARTS.get, options.parts or PARTS)]
    print(f"{LEGEND}\n\n| Shape | Rows x columns |\n|---|---|")
    for name in dict.fromkeys(name for _, shapes in chosen for name in shapes):
        print(f"| {name} | {SHAPES[name]} |")
    for part, shapes in chosen:
        start = time.perf_counter()
        jobs = [job for job in part.jobs() if any(text in job.label for text in options.only)]
        jobs = [Job(job.label, job.ready) for job in jobs] if options.no_peers else jobs
        if jobs:
            print(f"\n### {part.title}\n", flush=True)
            for line in table(jobs, shapes, cache(partial(costs, shapes, options.limit or part.limit))):
                print(line, flush=True)
            print(f"That took {time.perf_counter() - start:.0f} s.", file=sys.stderr)
    return failures


def main() -> None:
    options = parse_options()
    for module in PRELOADED:
        with suppress(ImportError):
            import_module(module)
    with tempfile.TemporaryDirectory() as folder:
        failures = run(options, folder)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
