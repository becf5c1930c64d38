"""The fills of other libraries, on a case. Those that read one series at a time get each column of each group."""

import numpy as np
from cases import Case


def _by_group(case: Case):
    return case.table.groupby("station") if case.grouping else case.table


def _series(case: Case):
    groups = case.numbers.to_numpy().reshape(case.shape.groups, case.shape.rows, -1)
    return (series for group in groups for series in group.T if np.isfinite(series).sum() > 1)


def interpolate(case: Case):
    if case.grouping:
        return _by_group(case).transform(lambda group: group.interpolate("time", limit_direction="both"))
    return case.table.interpolate("time", limit_direction="both")


def ffill(case: Case):
    return _by_group(case).ffill().bfill()


def fillna(case: Case):
    return case.numbers.fillna(case.numbers.mean())


def knn_imputer(case: Case):
    from sklearn.impute import KNNImputer

    return KNNImputer(n_neighbors=10, weights="distance").fit_transform(case.numbers)


def iterative_imputer(case: Case):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    return IterativeImputer(random_state=0).fit_transform(case.numbers)


def smoothing_spline(case: Case):
    from csaps import csaps

    def fills(series):
        missing = np.isnan(series)
        return csaps(np.flatnonzero(~missing), series[~missing], smooth=0.99)(np.flatnonzero(missing))

    return [fills(series) for series in _series(case)]


def local_linear_trend(case: Case):
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    models = (UnobservedComponents(series, "local linear trend") for series in _series(case))
    return [model.fit(disp=False).smoothed_state[0] for model in models]
