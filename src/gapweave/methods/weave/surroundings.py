"""Evidence on a cell from its surroundings: the ends of its gap, its seasons, its volatility and its row."""

import numpy as np

from gapweave.core.filters import local_mean
from gapweave.core.geometry import values_at
from gapweave.core.panel import Floats
from gapweave.core.seasons import harmonics
from gapweave.methods.weave.evidence import Cells, Evidence

_PARTNERS = 3
_FACTORS = 3


def add_gap_ends(evidence: Evidence, cells: Cells, guess: Floats) -> None:
    # With no reading on one side, a cell lies as if early in a far longer gap.
    endless = 4 * (cells.since + cells.until) + 4
    since, until = np.where(cells.opens_group, endless, cells.since), np.where(cells.closes_group, endless, cells.until)
    evidence.context.update(
        opens_group=cells.opens_group.astype(np.float32),
        closes_group=cells.closes_group.astype(np.float32),
        since=np.log(since + 0.2),
        until=np.log(until + 0.2),
        progress=cells.progress,
        nearness=1 / (0.2 + np.minimum(since, until)),
    )
    for side, end, outward in (("before", cells.before, -1), ("after", cells.after, 1)):
        evidence.hints[side] = cells.at(guess, end)
        for rows in (1, 2):
            beyond = cells.at(guess, cells.moved(outward * rows, end))
            evidence.contrasts[f"slope {rows} {side}"] = beyond - evidence.hints[side]
            evidence.hints[f"{rows} {side}"] = cells.at(guess, cells.moved(outward * rows))


def add_phases(evidence: Evidence, cells: Cells, seasons: tuple[float, ...]) -> None:
    for place, period in enumerate(seasons):
        for number, wave in enumerate(harmonics(cells.panel.times, period, 1 if place else 2).T):
            evidence.context[f"season {place} wave {number}"] = wave[cells.row]


def add_same_phase(evidence: Evidence, cells: Cells, guess: Floats, level: Floats, seasons: tuple[float, ...]) -> None:
    """The cells a season away and the local seasonal profile. The rows must be regular."""
    panel, departures = cells.panel, cells.panel.values - level
    for place, period in enumerate(map(round, seasons)):
        for side, rows in (("before", -period), ("after", period)):
            evidence.hints[f"season {place} {side}"] = cells.at(guess, cells.moved(rows))
            evidence.context[f"season {place} {side} seen"] = cells.at(panel.observed, cells.moved(rows))
        profile = local_mean(panel.with_values(departures), 0.8, period)
        evidence.experts[f"profile {place}"] = cells.at(profile + level)
        evidence.contrasts[f"profile {place}"] = cells.bulge(profile)
        scatter = local_mean(panel.with_values(np.abs(departures - profile)), 0.9, period, prior=0.3)
        evidence.spreads[f"profile {place}"] = cells.at(scatter)


def add_volatility(evidence: Evidence, cells: Cells, affinity: Floats) -> None:
    panel = cells.panel
    change = np.abs(panel.values - values_at(panel.values, cells.near.earlier(panel.offsets))).astype(np.float32)
    seen, size = (~np.isnan(change)).astype(np.float32), np.nan_to_num(change)
    usual = (size.sum(axis=0) + 0.1) / (seen.sum(axis=0) + 1)
    slow = local_mean(panel.with_values(change), 0.98, prior=usual, doubt=1.0)
    evidence.spreads["slow"] = cells.at(slow)
    for side, way, end in (("before", cells.back, cells.before), ("after", cells.ahead, cells.after)):
        total, count, prior = (
            cells.at(part, end) for part in (way.decaying_sum(size, 0.75), way.decaying_sum(seen, 0.75), slow)
        )
        evidence.spreads[side] = (total + 0.3 * prior) / (count + 0.3)
    if panel.columns > 1:
        total, count = (cells.at(part @ affinity.astype(np.float32)) for part in (size, seen))
        evidence.spreads["row"] = (total + 0.05 * evidence.spreads["slow"]) / (count + 0.05)


def add_misfits(evidence: Evidence, cells: Cells, misfits: Floats) -> None:
    """What the model cannot explain of the readings nearby: a spike or a bend at an end of the gap, or plain noise."""
    panel = cells.panel
    size = panel.with_values(np.where(panel.observed, np.abs(misfits), np.nan))
    usual = np.nansum(size.values, axis=0) / np.maximum(panel.observed.sum(axis=0), 1) + 1e-9
    evidence.spreads["misfit"] = cells.at(local_mean(size, 0.8, prior=usual, doubt=0.2))
    for side, end, outward in (("before", cells.before, -1), ("after", cells.after, 1)):
        evidence.contrasts[f"misfit {side}"] = cells.at(misfits, end)
        evidence.contrasts[f"misfit 1 {side}"] = cells.at(misfits, cells.moved(outward, end))


def add_other_columns(evidence: Evidence, cells: Cells, guess: Floats, surprise: Floats, correlation: Floats) -> None:
    """What the most closely related columns do over the same rows."""
    panel, observed = cells.panel, cells.panel.observed
    strength = np.abs(correlation) * (1 - np.eye(panel.columns))
    share_seen = observed.mean(axis=1)
    evidence.context["row seen"] = share_seen[cells.row]
    evidence.context["next rows seen"] = share_seen[cells.moved(-1)] + share_seen[cells.moved(1)]
    evidence.context["partners seen"] = cells.at(observed @ _normalised(strength**2))

    own_bulge = cells.bulge(guess)
    for rank, partners in enumerate(np.argsort(np.eye(panel.columns) - strength)[:, :-1].T[:_PARTNERS]):
        partner = partners[cells.column]
        tie = correlation[cells.column, partner].astype(np.float32)
        evidence.contrasts[f"partner {rank} bulge"] = cells.bulge(guess, partner) * np.sign(tie) - own_bulge
        evidence.contrasts[f"partner {rank} surprise"] = cells.at(surprise, column=partner) * tie
        evidence.hints[f"partner {rank}"] = cells.at(guess, column=partner) * np.sign(tie)
        evidence.context[f"partner {rank} seen"] = cells.at(observed, column=partner)

    for name, sharpness in (("all", 1), ("closest", 16)):
        weights = _normalised((strength / (strength.max(axis=0) + 1e-30)) ** sharpness)
        crowd = guess @ (weights * np.sign(correlation))
        here, offset = cells.at(crowd), guess - crowd
        own_offset = cells.at(offset)
        evidence.hints[name] = here
        evidence.contrasts[f"{name} bulge"] = cells.bulge(crowd)
        for side, end, rows in (("before", cells.before, -1), ("after", cells.after, 1)):
            evidence.contrasts[f"{name} step {side}"] = cells.at(crowd, cells.moved(rows)) - here
            evidence.contrasts[f"{name} offset {side}"] = cells.at(offset, end) - own_offset
        usual_offset = local_mean(panel.with_values(panel.values - crowd), 0.97)
        evidence.contrasts[f"{name} usual offset"] = cells.at(usual_offset) - own_offset
        evidence.spreads[name] = np.sqrt(np.maximum(cells.at(guess**2 @ weights) - here**2, 0))


def add_factors(evidence: Evidence, cells: Cells, guess: Floats, correlation: Floats) -> None:
    """The state of the whole row, as its leading principal components."""
    for rank, loading in enumerate(np.linalg.eigh(correlation)[1].T[::-1][:_FACTORS]):
        score = (guess @ loading)[cells.row]
        evidence.context[f"factor {rank}"] = score
        evidence.context[f"factor {rank} part"] = score * loading[cells.column]


def add_row(evidence: Evidence, cells: Cells, guess: Floats) -> None:
    """Every value of the row, from which a relation that is not straight can be learned."""
    for column, values in enumerate(guess.T.astype(np.float32)):
        evidence.context[f"column {column}"] = values[cells.row]


def _normalised(weights: Floats) -> Floats:
    return weights / (weights.sum(axis=0) + 1e-30)
