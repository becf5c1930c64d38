"""All that the experts say about the future of each origin."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from gapweave.core.panel import Floats, Indices
from gapweave.core.seasons import harmonics
from gapweave.forecasting.rows import class_of_lead
from gapweave.forecasting.weave.analogues import analogues
from gapweave.forecasting.weave.origins import Origins
from gapweave.forecasting.weave.profiles import Profile, middle_season
from gapweave.methods.weave.evidence import Evidence

# How long the profiles of the first and of the second season remember.
_DECAYS = (0.5, 0.93), (0.85,)


@dataclass(frozen=True)
class Outlook:
    """The parts of ``Evidence`` as arrays that broadcast to (origin, step, column), and the direct model's inputs."""

    origins: Origins
    features: list[Floats] = field(default_factory=list)
    experts: dict[str, Floats] = field(default_factory=dict)
    hints: dict[str, Floats] = field(default_factory=dict)
    contrasts: dict[str, Floats] = field(default_factory=dict)
    spreads: dict[str, Floats] = field(default_factory=dict)
    context: dict[str, Floats] = field(default_factory=dict)

    def evidence(self, origin: Indices, step: Indices, column: Indices) -> Evidence:
        @cache
        def places(shape: tuple[int, ...]) -> Indices:
            return np.ravel_multi_index((origin, step, column), shape, mode="clip")

        def at_cells(values: Floats) -> Floats:
            return values.take(places(values.shape)).astype(np.float32, copy=False)

        named = (self.experts, self.hints, self.contrasts, self.spreads, self.context)
        parts = ({name: at_cells(values) for name, values in part.items()} for part in named)
        return Evidence(self.origins.row[origin], column, class_of_lead(step + 1), *parts)


def outlook_from(origins: Origins, seasons: tuple[float, ...], correlation: Floats) -> Outlook:
    """All but the two fitted experts: the Gaussian and the direct model."""
    outlook = Outlook(origins)
    _add_levels(outlook)
    _add_seasons(outlook, seasons)
    mixed, typical, outlook.spreads["analogues"] = analogues(origins, seasons)
    outlook.experts.update({"analogues": mixed, "typical analogue": typical})
    if origins.panel.columns > 1:
        _add_other_columns(outlook, correlation)
    return outlook


def _add_levels(outlook: Outlook) -> None:
    origins = outlook.origins
    values, last, horizon = origins.values, origins.last, origins.horizon
    steps = np.arange(1, horizon + 1, dtype=np.float32)[None, :, None]
    window = origins.window(values, max(8 * horizon, 200))
    outlook.experts["last"] = last
    for rows, mean in origins.latest_means(values, (6, 24, 200)).items():
        outlook.experts[f"mean {rows}"] = mean
    outlook.experts["median 24"] = np.median(origins.values[origins.earlier(np.arange(1, 25))], axis=1, keepdims=True)
    halves = origins.means(values, np.array([0, 12, 24]))
    slope = (halves[:, :1] - halves[:, 1:]) / 12
    outlook.experts["trend"] = last + slope * np.cumsum(0.95**steps, axis=1)
    for lag in (1, 2, 4):
        outlook.contrasts[f"change {lag}"] = window[:, lag : lag + 1] - last
    _add_volatility(outlook, "volatility", 1, (6, 48, 400))
    _add_volatility(outlook, "swing", horizon, (horizon, 6 * horizon))
    outlook.context.update({"since": np.log(steps), "step": steps / horizon, "last": last})
    outlook.features.extend([window[:, 1:] - last, last, np.ones_like(last)])


def _add_volatility(outlook: Outlook, name: str, lag: int, spans: tuple[int, ...]) -> None:
    """The mean size of recent changes over a lag. Fills are smooth, so they count only where there is nothing else."""
    origins, observed = outlook.origins, outlook.origins.panel.observed.astype(np.float32)
    weight = observed * origins.back.shifted(observed, lag) + 1e-3
    changes = weight * np.abs(origins.values - origins.back.shifted(origins.values, lag))
    total, count = (origins.latest_means(part, spans) for part in (changes, weight))
    outlook.spreads.update({f"{name} {rows}": total[rows] / count[rows] for rows in spans})


def _add_seasons(outlook: Outlook, seasons: tuple[float, ...]) -> None:
    origins = outlook.origins
    some = np.unique(np.linspace(0, origins.horizon - 1, 24).round().astype(int))
    if seasons:
        outlook.experts["middle season"] = middle_season(origins, seasons[0])
    for place, period in enumerate(seasons):
        for decay in _DECAYS[place]:
            name, profile = f"season {place} {decay}", Profile.of(origins, period, decay)
            outlook.experts[name], outlook.spreads[name] = profile.path, profile.spread
            for rows, mean in origins.latest_means(profile.departure, (1, 6, max(round(seasons[0]), 7))).items():
                outlook.experts[f"{name} {rows}"] = profile.path + mean
            outlook.features.append(profile.path[:, some] - origins.last)
            outlook.features.append(origins.means(profile.departure, np.array([0, 1, 2, 4, 8, 16, 32, 64])))
        waves = harmonics(origins.panel.times, period, 1 if place else 2)[origins.future]
        outlook.context.update({f"phase {place} {wave}": waves[..., wave, None] for wave in range(waves.shape[2])})


def _add_other_columns(outlook: Outlook, correlation: Floats) -> None:
    """What the columns that move with this one have done, and are expected to do."""
    last, affinity = outlook.origins.last, correlation**3 * (1 - np.eye(len(correlation)))
    affinity = (affinity / (np.abs(affinity).sum(axis=0) + 1e-9)).astype(np.float32)
    for name in ("mean 6", "mean 24", "analogues", "typical analogue"):
        outlook.hints[f"others' {name}"] = last + (outlook.experts[name] - last) @ affinity
    outlook.contrasts["others' level"] = (last - outlook.experts["mean 200"]) @ affinity
    window = outlook.features[0]
    outlook.features.extend([window[:, ::2] @ affinity, last @ affinity - last])
