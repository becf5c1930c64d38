"""One job on many files, each in a process of its own. A file that fails does not stop the others."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib

from gapweave.core.atomic import explaining_failure
from gapweave.core.errors import GapweaveError, OptionError
from gapweave.io.inputs import STANDARD_STREAM
from gapweave.io.job import Destinations, FileJob
from gapweave.io.outputs import Outputs
from gapweave.io.summary import Summary, as_json
from gapweave.tables.wording import spelled

_SUFFIXES = {"output": "", "report": ".html", "save_model": ".gapweave"}


def run_on_files(
    job: FileJob, paths: Sequence[Path], to: Destinations, outcome: Callable[[Summary], Any]
) -> Iterator[tuple[Path, Any]]:
    """Yield each path, in order, with the ``outcome`` of its summary or with its error.

    Every destination is a folder with a file for each input, except the summary, which is one list for all.
    """
    folders = {name: folder for name, folder in vars(to).items() if folder and name != "summary"}
    _refuse_misuse(job, paths, folders, to.summary)
    workers = min(job.cluster.get("workers") or joblib.cpu_count(), len(paths))
    # The model is read once, and a damaged one is a single error.
    job, summaries = replace(job, model=job.fitted, cluster={}), []
    with ExitStack() as stack:
        # A worker that is stopped cannot clean up, so it writes to hidden folders that this process removes.
        hidden = {name: stack.enter_context(_hidden_in(folder)) for name, folder in folders.items()}
        outputs = stack.enter_context(Outputs(to.summary))
        staged = [{name: _file_in(Path(hidden[name]), name, path) for name in folders} for path in paths]
        tasks = (
            joblib.delayed(_run)(job, path, Destinations(**own), outcome, to.summary and to.output / path.name)
            for path, own in zip(paths, staged, strict=True)
        )
        results = joblib.Parallel(workers, return_as="generator", batch_size=1)(tasks)
        stack.callback(results.close)
        for path, own, (result, summary) in zip(paths, staged, results, strict=True):
            try:
                for name, file in () if isinstance(result, GapweaveError) else own.items():
                    with explaining_failure(str(folders[name] / file.name)):
                        file.replace(folders[name] / file.name)
            except GapweaveError as error:
                result, summary = error, None
            summaries.append(summary or {"input": {"path": str(path)}, "error": str(result)})
            yield path, result
        if to.summary:
            with outputs.to(to.summary) as stream:
                stream.write(as_json(summaries))


def _run(
    job: FileJob, path: Path, to: Destinations, outcome: Callable[[Summary], Any], summarised_as: Path | None
) -> tuple[Any, Any]:
    try:
        done = job.run(path, to)
        return outcome(done), summarised_as and done.counts(path, summarised_as) | done.errors()
    except GapweaveError as error:
        return error, None
    except Exception as error:
        # Whatever one file runs into, such as a lack of memory, the others are still to be written.
        return GapweaveError(f"The fill failed unexpectedly: {error!r}"), None


def _file_in(folder: Path, destination: str, path: Path) -> Path:
    return folder / (path.name + _SUFFIXES.get(destination, f".{destination}.csv"))


def _hidden_in(folder: Path) -> TemporaryDirectory[str]:
    with explaining_failure(str(folder)):
        folder.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(".partial", ".gapweave-", folder)


def _refuse_misuse(job: FileJob, paths: Sequence[Path], folders: dict[str, Path], summary: Path | None) -> None:
    if not paths:
        raise OptionError("No file was named.")
    if STANDARD_STREAM in (*paths, *folders.values()):
        raise OptionError("Several files are filled into a folder, without standard input or output. Name it with -o.")
    if file := next((each for each in folders.values() if each.exists() and not each.is_dir()), None):
        raise OptionError(f"Several files are filled into a folder, and {file} is a file.")
    if other := next((name for name in job.cluster if name != "workers"), None):
        raise OptionError(f"{spelled(other)} is for one folder of Parquet files, not for several inputs.")
    if folder := next((path for path in paths if path.is_dir()), None):
        raise OptionError(f"{folder} is a folder. Name its files, or fill a folder of Parquet files by itself.")
    name, count = Counter(path.name.casefold() for path in paths).most_common(1)[0]
    if count > 1:
        raise OptionError(f"{count} inputs are named {name}, and their outputs would overwrite each other.")
    inputs = {f"the input {path}": path for path in paths}
    inputs |= {"the model": job.model} if isinstance(job.model, Path) else {}
    taken = {path.resolve(): name for name, path in inputs.items()}
    for output in [_file_in(folder, name, path) for name, folder in folders.items() for path in paths]:
        if output.resolve() in taken:
            raise OptionError(
                f"An output would replace {taken[output.resolve()]}, which is never overwritten. Name another folder."
            )
        taken[output.resolve()] = "another output"
    if summary and summary.resolve() in taken:
        raise OptionError(f"{summary} is {taken[summary.resolve()]}. Give the summary another name.")
