"""One network for each filler, combined by the generalised ensemble method (Eqs. 2.5 and 2.6)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gapweave.core.gem import gem_weights, unconstrained_weights
from gapweave.core.panel import Floats, Indices, Mask, Panel
from gapweave.core.progress import track
from gapweave.core.rows import between
from gapweave.core.settings import require, require_between, require_whole
from gapweave.core.text import numbered_if_repeated
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.forecasters.members import PerceptronEnsemble, PerceptronSettings
from gapweave.methods.registry import FILLERS

CHAPTER_MEMBERS = ("spline", "em-random", "em-average", "regem-random", "regem-average", "k-segments")
_FEWEST_ERRORS_PER_MEMBER = 3
_UNWEIGHED = "Where no values could be held out to weigh the members by, they have equal weights."
_KEPT_POSITIVE = "Few values were held out to weigh the members by, so no weight was allowed below zero."


@dataclass(frozen=True, kw_only=True)
class FiGem(PerceptronSettings, Forecaster):
    """An ensemble of networks, each reading the series as another method fills it, weighted by their errors.

    The weights come from Perrone's generalised ensemble method (GEM). They sum to 1 and minimise the squared one-step
    forecast error on held-out rows. ``FiGem(centred=True, ridge=1e-8)`` is the thesis chapter's Eq. 2.6 as written.

    Parameters
    ----------
    members : sequence of str or Method
        The fill methods, by name or with their settings. The default is the chapter's six: spline, em-random, em-
        average, regem-random, regem-average and k-segments.
    validation : float, default 0.2
        The fraction at the end of each group that is held out from training and used to estimate the weights.
    origins : int, default 500
        The maximum number of held-out rows to forecast.
    centred : bool, default False
        Whether the weights come from the covariance matrix of the members' errors, which ignores a member's bias. By
        default they come from the uncentred second moments.
    ridge : float, optional
        The amount added to that matrix's diagonal, as a fraction of the diagonal's mean. A larger ridge makes the
        weights more equal. The default is 1 divided by the number of errors.
    non_negative : bool, default False
        Whether to keep the weights at or above zero.
    lags, hidden, penalty, iterations, sample
        These set up each network, with the same meanings and defaults as in ``Mlp``.

    Examples
    --------
    >>> series = np.tile([10.0, 20.0, 40.0, 20.0], 15) + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> gw.forecast(series, 4, gw.methods.FiGem(members=["linear", "locf"], lags=4, hidden=3)).round(-1)
    array([10., 20., 40., 20.])
    """

    members: tuple[str | Method, ...] = CHAPTER_MEMBERS
    validation: float = 0.2
    origins: int = 500
    centred: bool = False
    ridge: float | None = None
    non_negative: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "members", Sequence, "a list of fill methods", lambda them: them and not isinstance(them, str))
        object.__setattr__(self, "members", tuple(self.members))
        for member in self.members:
            FILLERS.resolve(member)
        require_between(self, "validation", 0.01, 0.9)
        if self.ridge is not None:
            require_between(self, "ridge", 1e-12, 1e6)
        require_whole(self, "origins")
        for switch in "centred", "non_negative":
            require(self, switch, bool, "true or false")

    def fit(self, panel: Panel, horizon: int, rng: np.random.Generator) -> PerceptronEnsemble:
        fillers = [FILLERS.resolve(member) for member in self.members]
        training, rows = self.split(panel)
        members = [self.train(filler, training, rng) for filler in track("Training members", fillers)]
        forecasts = np.stack([member.one_step(panel, rows) for member in members], axis=-1)
        errors = (panel.values[rows, :, None] - forecasts) / members[0].scaler.scale[:, None]
        known = panel.observed[rows]
        weights = np.array([self.weigh(errors[known[:, at], at]) for at in range(panel.columns)])

        named = dict(zip(numbered_if_repeated([FILLERS.name_of(filler) for filler in fillers]), weights.T, strict=True))
        notes = [_listed(named)]
        notes += [f"{name}: {note}" for name, member in zip(named, members, strict=True) for note in member.notes]
        if (fewest := known.sum(axis=0).min()) < _FEWEST_ERRORS_PER_MEMBER * len(members):
            notes.append(_KEPT_POSITIVE if fewest else _UNWEIGHED)
        return PerceptronEnsemble(tuple(members), named, notes=tuple(notes))

    def split(self, panel: Panel) -> tuple[Panel, Indices]:
        """Return the training panel and the validation rows. There are none if training would be left a flat column."""
        sizes = panel.sizes - (panel.sizes * self.validation).astype(int)
        early = np.arange(panel.rows) < np.repeat(panel.offsets[:-1] + sizes, panel.sizes)
        training = between(panel, panel.offsets[:-1], panel.offsets[:-1] + sizes)
        if not training.varies.all():
            return panel, np.zeros(0, dtype=int)
        return training, _spread(~early & panel.observed.any(axis=1), self.origins)

    def weigh(self, errors: Floats) -> Floats:
        """Return the members' weights, given their (case, member) errors."""
        cases, members = errors.shape
        if self.centred and cases:
            errors = errors - errors.mean(axis=0)
        products = errors.T @ errors / max(cases, 1)
        # With few gaps the members are nearly the same, and without a ridge their weights run into the thousands.
        ridge = self.ridge or 1 / max(cases, 1)
        # With about as many cases as members, weights of any sign would overfit by cancelling the errors exactly.
        if products.any() and (self.non_negative or cases < _FEWEST_ERRORS_PER_MEMBER * members):
            return gem_weights(products + ridge * np.trace(products) / members * np.eye(members))
        return unconstrained_weights(products, ridge)


def _spread(rows: Mask, most: int) -> Indices:
    """Choose up to ``most`` of the marked rows, spread evenly. Golden-ratio steps cannot coincide with a season."""
    marked = np.flatnonzero(rows)
    return np.sort(marked[np.argsort(np.arange(len(marked)) * (np.sqrt(5) - 1) / 2 % 1)[:most]])


def _listed(weights: dict[str, Floats]) -> str:
    each = (f"{name} {' / '.join(f'{weight:.2f}' for weight in columns)}" for name, columns in weights.items())
    return f"The members' weights, column by column: {', '.join(each)}."
