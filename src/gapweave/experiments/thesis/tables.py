"""The tables of the thesis experiment: the fill and forecast errors, and whether the ensemble beats its members."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gapweave.core.panel import Floats
from gapweave.experiments.cells import TableCells
from gapweave.experiments.tables import titled_table
from gapweave.experiments.thesis.protocol import COMPARED, EIGHT, Protocol, Run
from gapweave.experiments.thesis.series import Study
from gapweave.methods.forecasters.fi_gem import CHAPTER_MEMBERS, FiGem

_GEM, _CHOSEN, _MEAN = "`fi-gem`", "Best member on validation", "Plain mean of the six"
_AS_WRITTEN = "`fi-gem`, Eq. 2.6 as written"
_ENSEMBLES: dict[str, tuple[tuple[str, ...], Callable[[Floats], Floats]]] = {
    _GEM: (CHAPTER_MEMBERS, FiGem().weigh),
    _AS_WRITTEN: (CHAPTER_MEMBERS, FiGem(centred=True, ridge=1e-8).weigh),
    "`fi-gem`, non-negative": (CHAPTER_MEMBERS, FiGem(non_negative=True).weigh),
    "`fi-gem`, all eight": (EIGHT, FiGem().weigh),
    _MEAN: (CHAPTER_MEMBERS, lambda errors: np.full(errors.shape[1], 1 / errors.shape[1])),
    _CHOSEN: (CHAPTER_MEMBERS, lambda errors: np.eye(errors.shape[1])[np.square(errors).sum(axis=0).argmin()]),
}
_LABELS = {name: f"`{name}`" for name in COMPARED} | {"wdc": "`wdc` (our reconstruction)"}


@dataclass(frozen=True)
class Scores:
    """The MAE of the fills and the RMSE of the forecasts of one run, by name, as far as they are finished."""

    fills: dict[str, float]
    forecasts: dict[str, float]

    @classmethod
    def of(cls, run: Run, cells: TableCells) -> "Scores":
        outcomes = {name: outcome for name in COMPARED if (outcome := run.outcome(name, cells))}
        errors = {name: outcome.tested for name, outcome in outcomes.items()}
        for name, (members, weigh) in _ENSEMBLES.items():
            if outcomes.keys() >= set(members):
                weights = weigh(np.column_stack([outcomes[member].validation for member in members]))
                # The weights sum to 1, so the ensemble's error is the weighted sum of its members'.
                errors[name] = weights @ np.array([errors[member] for member in members])
        forecasts = {name: float(np.sqrt(np.square(error).mean())) for name, error in errors.items()}
        return cls({name: outcome.fill_error for name, outcome in outcomes.items()}, forecasts)


def thesis_tables(studies: Sequence[Study], protocol: Protocol, cells: TableCells) -> Iterator[str]:
    """Yield a table of errors for each series, and then two tables that compare the ensemble with its members."""
    planned = [{share: list(protocol.runs(study, share)) for share in protocol.percentages} for study in studies]
    yield (
        f"Means over the masks ({protocol.masks} for each percentage hidden) of the MAE of the fills, and of the RMSE "
        f"of up to {protocol.origins:,} one-step forecasts in the last fifth of the series. The lowest is bold. "
        "The chapter fixes no setting but the spline's, so all others are the defaults of gapweave, which we chose. "
        'Only the row "Eq. 2.6 as written" weights the members as the chapter does, by the covariance of their errors.'
    )
    scored = []
    for study, plan in zip(studies, planned, strict=True):
        scores = {share: [Scores.of(run, cells) for run in runs] for share, runs in plan.items()}
        scored.append((study.title, [run.forecasts for runs in scores.values() for run in runs]))
        yield _errors_table(study, scores)
    if len(scored) > 1:
        scored.append(("All", [run for _, runs in scored for run in runs]))
    yield from (_claim_table(ensemble, scored) for ensemble in (_AS_WRITTEN, _GEM))


def _errors_table(study: Study, scores: dict[int, list[Scores]]) -> str:
    columns = [["Method", *_LABELS.values(), *_ENSEMBLES]]
    for share, runs in scores.items():
        columns.append([f"Fill, {share}%", *_means([run.fills for run in runs], COMPARED), *[""] * len(_ENSEMBLES)])
    for share, runs in scores.items():
        columns.append([f"Forecast, {share}%", *_means([run.forecasts for run in runs], (*COMPARED, *_ENSEMBLES))])
    return titled_table(f"{study.title}, {study.series.rows:,} rows", columns)


def _means(runs: list[dict[str, float]], names: Sequence[str]) -> list[str]:
    finished = [name for name in names if all(name in run for run in runs)]
    texts = {name: f"{np.mean([run[name] for run in runs]):#.3g}".rstrip(".") for name in finished}
    best = min(texts.values(), key=float, default=None)
    return [f"**{text}**" if (text := texts.get(name, "not run")) == best else text for name in names]


def _claim_table(ensemble: str, scored: Sequence[tuple[str, list[dict[str, float]]]]) -> str:
    baselines: dict[str, Callable[[dict[str, float]], float]] = {
        "Median member": lambda run: float(np.median([run[member] for member in CHAPTER_MEMBERS])),
        "Best member, in hindsight": lambda run: min(run[member] for member in CHAPTER_MEMBERS),
        _CHOSEN: lambda run: run[_CHOSEN],
        _MEAN: lambda run: run[_MEAN],
        "Network on `linear`": lambda run: run.get("linear", np.nan),
        "Network on `weave`": lambda run: run.get("weave", np.nan),
    }

    def wins(runs: list[dict[str, float]], baseline: Callable[[dict[str, float]], float]) -> str:
        ratios = np.array([run[ensemble] / max(baseline(run), 1e-300) if ensemble in run else np.nan for run in runs])
        return "not run" if np.isnan(ratios).any() else f"{(ratios < 1).sum()} of {len(runs)} ({np.median(ratios):.2f})"

    columns = [[title, *(wins(runs, baseline) for baseline in baselines.values())] for title, runs in scored]
    return titled_table(f"{ensemble}: runs won (median ratio of the RMSEs)", [["Against", *baselines], *columns])
