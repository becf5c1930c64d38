"""Finding the seasons of a series."""

import numpy as np

from gapweave.core.panel import Floats, Panel

_FEWEST_CYCLES = 3
_LEAST_PROMINENCE, _SURE_PROMINENCE = 0.1, 0.6
_LEAST_CONTRAST, _CLEAR_CONTRAST = 0.02, 0.2
_CELLS_OF_A_SMALL_TABLE = 5_000


def find_seasons(panel: Panel) -> tuple[float, ...]:
    """Up to two periods in steps, the shorter first: the calendar's, or the clearest that the data shows.

    Irregular rows have no autocorrelation by lag, so they get the calendar's periods that their span can hold.
    """
    if not panel.regular:
        span = max(panel.times[rows][-1] - panel.times[rows][0] for rows in panel.spans())
        return tuple(float(period) for period in panel.calendar.periods if period * _FEWEST_CYCLES <= span)[:2]
    longest = int(panel.sizes.max()) // _FEWEST_CYCLES
    if longest < 2:
        return ()
    correlation = autocorrelation(panel.values, 2 * longest)
    candidates = [float(period) for period in panel.calendar.periods if period <= longest]
    found = _clearest_period(correlation, longest, panel.rows)
    if found and all(abs(found / period - 1) > 0.1 for period in candidates):
        candidates += [found, *_stronger_multiple(correlation, found, longest)]
    seasons: list[float] = []
    for period in sorted(candidates):
        if len(seasons) < 2 and _is_seasonal(panel.values, period, seasons):
            seasons.append(period)
    return tuple(seasons)


def _is_seasonal(values: Floats, period: float, shorter: list[float]) -> bool:
    """Whether the columns show the season together or, in a small table, one of them shows it beyond doubt."""
    readings = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    if _contrast(values, period, shorter) > max(_LEAST_CONTRAST, 3 / np.sqrt(readings.sum())):
        return True
    columns = range(values.shape[1]) if values.shape[1] > 1 and values.size <= _CELLS_OF_A_SMALL_TABLE else ()
    return any(
        _contrast(values[:, [at]], period, shorter) > _CLEAR_CONTRAST + 3 / np.sqrt(readings[at]) for at in columns
    )


def autocorrelation(values: Floats, lags: int) -> Floats:
    """(lag,) the masked autocorrelation about each column's straight line, averaged over the columns."""
    observed = ~np.isnan(values)
    count = np.maximum(observed.sum(axis=0), 1)
    time, values = (np.where(observed, part, 0) for part in (np.arange(len(values))[:, None], values))
    time, values = ((part - part.sum(axis=0) / count) * observed for part in (time, values))
    values = values - time * (time * values).sum(axis=0) / np.maximum((time**2).sum(axis=0), 1e-12)
    values = np.clip(values / np.maximum(np.sqrt((values**2).sum(axis=0) / count), 1e-9), -4, 4)
    size = 1 << (len(values) + lags).bit_length()

    def lagged_products(series: np.ndarray) -> Floats:
        spectrum = np.fft.rfft(np.ascontiguousarray(series.T, dtype=np.float32), size)
        return np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=0), size)[: lags + 1]

    pairs = lagged_products(observed)
    return lagged_products(values) / np.maximum(pairs, 0.05 * pairs[0] + 1e-9)


def harmonics(times: Floats, period: float, count: int) -> Floats:
    """(row, 2 * count) the sine and cosine of the first multiples of a period's frequency, pair by pair."""
    # Powers of one rotation spare all but one of the sines and cosines.
    turn, waves = np.exp(-2j * np.pi * (times % period) / period), np.empty((len(times), count), complex)
    wave = 1j * np.ones(len(times))
    for multiple in range(count):
        waves[:, multiple] = wave = wave * turn
    return waves.view(float)


def _clearest_period(correlation: Floats, longest: int, rows: int) -> float | None:
    lags = np.arange(2, longest + 1)
    peaks = lags[(correlation[lags] > correlation[lags - 1]) & (correlation[lags] >= correlation[lags + 1])]
    # A season's peak rises well above the trough before it. Taking the first of the best avoids its multiples.
    trough = np.array([correlation[peak // 2 : peak].min() for peak in peaks])
    prominence = np.minimum(correlation[peaks] - trough, 2 * correlation[peaks])
    # Bartlett's error: the longer a series remembers, the larger the peaks that it shows by chance.
    # Longer lags get a higher bar, since there are more of them to be lucky.
    chance = np.sqrt(2 * np.cumsum(correlation**2)[peaks // 4] / rows)
    prominence[prominence < np.clip((3 + 0.7 * np.log(peaks)) * chance, _LEAST_PROMINENCE, _SURE_PROMINENCE)] = 0
    if not prominence.any():
        return None
    return float(peaks[np.argmax(prominence >= 0.7 * prominence.max())])


def _stronger_multiple(correlation: Floats, period: float, longest: int) -> list[float]:
    """A multiple that stands above the multiples beside it, as the week does among the days."""
    step = int(period)
    multiples = step * np.arange(2, min(12, longest // step) + 1)
    gain = correlation[multiples] - (correlation[multiples - step] + correlation[multiples + step]) / 2
    if gain.max(initial=0) <= _LEAST_CONTRAST:
        return []
    return [float(multiples[np.argmax(gain >= 0.8 * gain.max())])]


def _contrast(values: Floats, period: float, shorter: list[float]) -> float:
    """How much more the changes repeat after whole periods than at lags out of step with them.

    Changes are used because slow wandering alone makes peaks in the autocorrelation of the levels.
    """
    stride = max(1, round(period / 24))
    cycles = period * np.arange(1, max(2, min(6, int(len(values) / period / 2))) + 1)
    nested = shorter and abs(period / shorter[0] - round(period / shorter[0])) < 0.01
    offsets = shorter[0] * np.array([-1, 1]) if nested else period * np.array([-0.5, -0.25, 0.25, 0.5])
    # Means over a stride keep the noise of single rows from drowning a long season.
    sums, counts = (np.cumsum(part, axis=0) for part in (np.nan_to_num(values), ~np.isnan(values)))
    counts = counts[stride:] - counts[:-stride]
    means = (sums[stride:] - sums[:-stride]) / np.where(counts > 0, counts, np.nan)
    correlation = autocorrelation(means[stride:] - means[:-stride], int(cycles[-1] + period) + 1)
    in_step, out_of_step = (correlation[np.rint(lags).astype(int)] for lags in (cycles, cycles[:, None] + offsets))
    # A jagged profile may happen to resemble itself at those few lags, but not at all the lags of a cycle.
    usual = out_of_step.mean() if nested else min(out_of_step.mean(), max(correlation[1 : round(period)].mean(), 0))
    # Changes over a stride overlap, so fewer of them are independent.
    return float(in_step.mean() - usual) - 2 * np.sqrt(
        (stride - 1) / len(values) / len(cycles) / min(values.shape[1], 4)
    )
