"""The scikit-learn transformer. Only this module imports scikit-learn's estimator classes."""

from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError as SklearnNotFittedError
from sklearn.utils import Tags

from gapweave.api import forecast_with, reconstruct, reconstruct_with, result_of
from gapweave.core.errors import OptionError
from gapweave.io import model_file
from gapweave.methods.base import Method
from gapweave.methods.forecasters.base import Forecaster
from gapweave.methods.registry import FILLERS, FORECASTERS
from gapweave.pipeline.filling import Fill
from gapweave.pipeline.fit_notes import fit_notes
from gapweave.pipeline.fitted import Fitted
from gapweave.pipeline.fitting import fit, screened_for
from gapweave.pipeline.keywords import checking_keywords, sharing_parameters_of
from gapweave.pipeline.output import Output
from gapweave.pipeline.stream_state import StreamState
from gapweave.pipeline.streaming import CausalFill
from gapweave.result import Reconstruction
from gapweave.tables.containers import in_memory, is_xarray
from gapweave.tables.estimator_input import checked, refuse_other_order, refuse_other_width
from gapweave.tables.indicators import gappy_positions, indicator_name, were_missing, with_indicators
from gapweave.tables.long_table import as_given
from gapweave.tables.options import Options, is_array, is_table_of_totals
from gapweave.tables.parsing import ParsedTable, read

_OWN_PARAMETERS = ("method", "horizon", "causal", "add_indicator")


class NotFittedError(OptionError, SklearnNotFittedError):
    """An imputer was used before ``fit``."""


@sharing_parameters_of(reconstruct)
class Imputer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer that learns from one table, and fills or forecasts others.

    It keeps a table's rows and columns, unless it is given ``until``, ``step`` or ``add_indicator``.

    Parameters
    ----------
    horizon : int, optional
        Also learn to forecast up to this many rows, which allows ``forecast``.
    causal : bool, default False
        Whether to fill each cell from its own row and earlier rows alone, which allows ``update``.
    add_indicator : bool, default False
        Whether to append a ``missingindicator_NAME`` column for each column that had gaps at the fit.

    Attributes
    ----------
    fitted_ : Fitted
        The models, and all else that was learned.
    notes_ : list of str
        What was guessed at the fit, as sentences.
    indicated_ : list of int
        The positions of the columns that get an indicator.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : numpy.ndarray
        Their names, if all are strings.

    Examples
    --------
    >>> imputer = gw.Imputer("linear", add_indicator=True).fit(pd.DataFrame({"flow": [1.0, None, 3.0]}))
    >>> imputer.transform(pd.DataFrame({"flow": [4.0, None, 8.0]}))
       flow  missingindicator_flow
    0   4.0                  False
    1   6.0                   True
    2   8.0                  False
    """

    @checking_keywords
    def __init__(
        self,
        method: str | Method | Forecaster = "weave",
        *,
        horizon: int | None = None,
        causal: bool = False,
        add_indicator: bool = False,
        time: Any = None,
        time_format: str | None = None,
        timezone: Any = None,
        across: bool | None = None,
        by: Any = None,
        variable: Any = None,
        groups: str | None = None,
        columns: Any = None,
        ignore: Any = None,
        na: Any = None,
        mask: Any = None,
        valid: Any = None,
        screen: str | None = None,
        circular: Any = None,
        cumulative: Any = None,
        totals: Any = None,
        categorical: Any = None,
        using: Any = None,
        holidays: Any = None,
        estimate: str = "median",
        max_gap: Any = None,
        edges: bool = True,
        bounds: Any = None,
        step: Any = None,
        sums: Any = None,
        until: Any = None,
        duplicates: str | None = None,
        seed: int = 0,
    ) -> None:
        self.method, self.horizon, self.causal, self.add_indicator = method, horizon, causal, add_indicator
        self.time, self.time_format, self.timezone, self.across = time, time_format, timezone, across
        self.by, self.variable, self.groups, self.columns, self.ignore = by, variable, groups, columns, ignore
        self.na, self.mask, self.circular, self.cumulative = na, mask, circular, cumulative
        self.categorical = categorical
        self.totals = totals
        self.step, self.sums, self.until, self.duplicates = step, sums, until, duplicates
        self.valid, self.screen = valid, screen
        self.using, self.holidays = using, holidays
        self.estimate, self.max_gap, self.edges, self.bounds, self.seed = estimate, max_gap, edges, bounds, seed

    @checking_keywords
    def fit(self, X: Any, y: Any = None, *, mask: Any = None, time: Any = None, using: Any = None) -> Self:
        """Learn from a table, and forget any stream.

        Parameters
        ----------
        X : table
            Any table that ``gapweave.reconstruct`` takes. It need have no gaps.
        y : None
            Ignored. It is there for scikit-learn's pipelines.
        mask, time, using : optional
            The mask, the array of times and the further predictors that belong to this table's rows. They take the
            place of the constructor's. A saved model keeps none of them, so give them again with each table.

        Returns
        -------
        Imputer
            This imputer, fitted.

        Examples
        --------
        >>> gw.Imputer("linear").fit(pd.DataFrame({"flow": [1.0, 2.0, 3.0]})).feature_names_in_.tolist()
        ['flow']
        """
        given = self.get_params(deep=False)
        method, horizon, causal, add_indicator = (given.pop(name) for name in _OWN_PARAMETERS)
        for name, switch in {"causal": causal, "add_indicator": add_indicator}.items():
            if switch not in (True, False):
                raise OptionError(f"{name}= must be True or False, not {switch!r}.")
        options = Options(**given | self._beside(X, mask, time, using))
        if options.step is not None and (causal or add_indicator):
            raise OptionError("step= makes new rows from earlier and later ones. It excludes causal and add_indicator.")
        parsed = screened_for(method, read(checked(X), options, bool(causal)), options, horizon)
        if add_indicator and (parsed.table.time_columns or is_xarray(X)):
            raise OptionError(
                "add_indicator is not for times across the header or xarray. Use reconstruct(X).was_filled."
            )
        fitted = fit(parsed, options, method, causal=bool(causal), horizon=horizon)
        table = as_given(parsed).table
        named = all(isinstance(name, str) for name in map(table.name, range(table.width)))
        indicated = gappy_positions(parsed) if add_indicator else []
        return self._adopt(fitted, StreamState(), indicated, named, fit_notes(fitted, parsed))

    @checking_keywords
    def fit_transform(self, X: Any, y: Any = None, *, mask: Any = None, time: Any = None, using: Any = None) -> Any:
        """Learn from a table, and fill it.

        Parameters
        ----------
        X, y, mask, time, using
            As in ``fit``.

        Returns
        -------
        table
            ``X`` with its gaps filled.

        Examples
        --------
        >>> gw.Imputer("linear").fit_transform(np.array([1.0, np.nan, 3.0]))
        array([1., 2., 3.])
        """
        X = in_memory(X)
        return self.fit(X, mask=mask, time=time, using=using).transform(X, mask=mask, time=time, using=using)

    @checking_keywords
    def transform(
        self,
        X: Any,
        *,
        mask: Any = None,
        time: Any = None,
        using: Any = None,
        resume: bool = False,
        allow_jump: bool = False,
    ) -> Any:
        """Fill a table with the fitted model.

        Parameters
        ----------
        X : table
            A table with the columns of the fit.
        mask, time, using : optional
            As in ``fit``.
        resume : bool, default False
            Whether the rows continue the stream, as in ``update``. Otherwise the table is filled on its own.
        allow_jump : bool, default False
            With ``resume``, as in ``update``.

        Returns
        -------
        table
            ``X`` with its gaps filled, and with the indicator columns if ``add_indicator`` is set.

        Examples
        --------
        >>> imputer = gw.Imputer("linear").fit(np.array([1.0, 2.0, 3.0]))
        >>> imputer.transform(np.array([4.0, np.nan, 8.0]))
        array([4., 6., 8.])
        """
        X = in_memory(X)
        fitted, state = self._ready_for(X, mask, time, using), self._state if resume else None
        if resume and not fitted.causal:
            raise OptionError("update needs Imputer(causal=True). Use transform, or fit again in causal mode.")
        if resume and self.until is not None:
            raise OptionError(
                "until= would move a stream past rows that may yet arrive. Give update empty rows instead."
            )
        if allow_jump and not resume:
            raise OptionError("allow_jump= is for the next rows of a stream. Use update, or leave it out.")
        if resume and 0 in (np.shape(X)[:-1] or np.shape(X)):
            return with_indicators(X, np.zeros((len(self.indicated_), 0), dtype=bool), fitted.schema, self.indicated_)
        parsed = self._read(fitted, X, state)
        if fitted.options.step is not None:
            return result_of(fitted, parsed).data
        prediction = fitted.predict(parsed, CausalFill(state, allow_jump) if fitted.causal else Fill())
        output = Output(fitted, prediction.parsed, prediction)
        if not self.indicated_:
            return output.written[0]
        missing = were_missing(output.parsed, output.rows.source, fitted.schema, self.indicated_)
        return with_indicators(output.written[0], missing, fitted.schema, self.indicated_)

    @checking_keywords
    def update(
        self, rows: Any, *, mask: Any = None, time: Any = None, using: Any = None, allow_jump: bool = False
    ) -> Any:
        """Fill the next rows of a stream. This needs ``causal=True``.

        The batches get the values that one ``transform`` of them all would give.

        Parameters
        ----------
        rows : table
            One row or more, each later than the last row of its group.
        mask, time, using : optional
            As in ``fit``.
        allow_jump : bool, default False
            Whether to accept a row far ahead of the stream. By default it is refused, as its year may be mistyped.

        Returns
        -------
        table
            ``rows`` with their gaps filled.

        Examples
        --------
        >>> live = gw.Imputer("locf", causal=True).fit(np.array([1.0, 2.0, 3.0]))
        >>> live.update(np.array([4.0, 5.0]))
        array([4., 5.])
        >>> live.update(np.array([np.nan]))
        array([5.])
        """
        return self.transform(rows, mask=mask, time=time, using=using, resume=True, allow_jump=allow_jump)

    @checking_keywords
    def forecast(
        self, X: Any, horizon: int | None = None, *, mask: Any = None, time: Any = None, using: Any = None
    ) -> Any:
        """Forecast the rows that follow a table. This needs a ``horizon`` at the fit.

        Parameters
        ----------
        X : table
            The recent past, with the columns of the fit. It should cover at least one season.
        horizon : int, optional
            How many rows to forecast. The default, and the most, is the horizon of the fit.
        mask, time, using : optional
            As in ``fit``.

        Returns
        -------
        table
            The new rows of each group, in the type of ``X``.

        Examples
        --------
        >>> model = gw.Imputer(gw.methods.SeasonalNaive(season=2), horizon=3).fit(np.array([1.0, 5.0, 2.0, 6.0]))
        >>> model.forecast(np.array([2.0, 6.0, 3.0, np.nan]))
        array([3., 6., 3.])
        """
        fitted = self._ready_for(X, mask, time, using)
        return forecast_with(fitted, self._read(fitted, X, None), horizon).data

    def reset(self) -> Self:
        """Forget the rows that ``update`` has seen, and keep the fitted model.

        Returns
        -------
        Imputer
            This imputer, ready for a new stream.

        Examples
        --------
        >>> live = gw.Imputer("locf", causal=True).fit(np.array([1.0, 2.0, 3.0]))
        >>> live.update(np.array([5.0, np.nan]))
        array([5., 5.])
        >>> live.reset().update(np.array([np.nan]))  # the mean at the fit
        array([2.])
        """
        self._require_fit()
        self._state = StreamState()
        return self

    @checking_keywords
    def reconstruct(self, X: Any, *, mask: Any = None, time: Any = None, using: Any = None) -> Reconstruction:
        """Fill a table as ``transform`` does, and also give the notes, intervals and expected errors.

        Parameters
        ----------
        X : table
            A table with the columns of the fit.
        mask, time, using : optional
            As in ``fit``.

        Returns
        -------
        Reconstruction
            The filled table as ``data``, without indicator columns, and what is known about the fill.

        Examples
        --------
        >>> imputer = gw.Imputer("linear").fit(np.array([1.0, 2.0, 3.0]))
        >>> imputer.reconstruct(np.array([4.0, np.nan, 8.0])).was_filled
        array([False,  True, False])
        """
        return reconstruct_with(self._ready_for(X, mask, time, using), checked(X))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model, and the state of its stream, to one file.

        Parameters
        ----------
        path : str or path
            The file, which appears whole or not at all. Some models hold readings, so guard it like the data.

        Examples
        --------
        >>> gw.Imputer("linear").fit(np.array([1.0, 2.0, 3.0])).save("flow.gapweave")
        """
        self._require_fit()
        own = {"add_indicator": bool(self.add_indicator), "indicated": self.indicated_, "notes": self.notes_}
        model_file.save(self.fitted_, path, flow=self._state, named=hasattr(self, "feature_names_in_"), **own)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a saved model. The file holds no code, and nothing in it is run.

        Parameters
        ----------
        path : str or path
            A file that ``save`` or the option ``--save-model`` wrote.

        Returns
        -------
        Imputer
            The fitted imputer, with its options and the state of its stream.

        Examples
        --------
        >>> gw.Imputer("linear").fit(np.array([1.0, 2.0, 3.0])).save("flow.gapweave")
        >>> gw.Imputer.load("flow.gapweave").transform(np.array([4.0, np.nan, 8.0]))
        array([4., 6., 8.])
        """
        saved = model_file.read(path)
        fitted: Fitted = saved["fitted"]
        if fitted.options.insert_rows:
            fitted = fitted.changed(insert_rows=False)
        schema = fitted.schema
        imputer = cls(
            _method_parameter(fitted),
            horizon=fitted.horizon,
            causal=fitted.causal,
            add_indicator=saved.get("add_indicator", False),
            **{name: value for name, value in vars(fitted.options).items() if name != "insert_rows"},
        )
        named = saved.get("named", not schema.is_array and None not in schema.names[: schema.width])
        notes = saved.get("notes", list(fitted.notes))
        return imputer._adopt(fitted, saved.get("flow", StreamState()), saved.get("indicated", []), named, notes)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that ``transform`` returns.

        Parameters
        ----------
        input_features : list of str, optional
            The names of the input's columns. The default is those of the fit, or else ``x0``, ``x1`` and so on.

        Returns
        -------
        numpy.ndarray
            Those names, followed by the names of the indicator columns.

        Examples
        --------
        >>> imputer = gw.Imputer("linear", add_indicator=True).fit(np.array([1.0, np.nan, 3.0]))
        >>> imputer.get_feature_names_out().tolist()
        ['x0', 'missingindicator_x0']
        """
        self._require_fit()
        known = getattr(self, "feature_names_in_", None)
        if input_features is None:
            names = [f"x{at}" for at in range(self.n_features_in_)] if known is None else list(known)
        elif known is not None and list(input_features) != list(known):
            raise OptionError("input_features is not equal to feature_names_in_.")
        elif len(names := list(input_features)) != self.n_features_in_:
            raise OptionError(f"input_features should have length equal to number of features, {self.n_features_in_}.")
        return np.array([*names, *(indicator_name(names[at]) for at in self.indicated_)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _adopt(self, fitted: Fitted, state: StreamState, indicated: list[int], named: bool, notes: list[str]) -> Self:
        self.fitted_, self._state, self.indicated_, self.notes_ = fitted, state, indicated, notes
        names = fitted.schema.wide_names or fitted.schema.names[: fitted.schema.width]
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _require_fit(self) -> None:
        if not hasattr(self, "fitted_"):
            raise NotFittedError("This Imputer is not fitted yet. Call fit first, or use Imputer.load.")

    def _beside(self, X: Any, mask: Any, time: Any, using: Any) -> dict[str, Any]:
        """The options that belong to this table's rows."""
        if mask is None:
            # One labelled mask serves every part of its table, such as the folds of a search.
            labelled = all(isinstance(each, pd.DataFrame | pd.Series) for each in (self.mask, X))
            mask = self.mask.reindex(X.index, fill_value=False) if labelled and self.mask.index.is_unique else self.mask
        time = self.time if time is None and is_array(self.time) else time
        using = self.using if using is None else using
        beside = {"mask": mask, "time": time, "using": using, "until": self.until}
        beside["totals"] = self.totals if is_table_of_totals(self.totals) else None
        return {name: value for name, value in beside.items() if value is not None}

    def _ready_for(self, X: Any, mask: Any, time: Any, using: Any) -> Fitted:
        self._require_fit()
        return self.fitted_.changed(**beside) if (beside := self._beside(X, mask, time, using)) else self.fitted_

    def _read(self, fitted: Fitted, X: Any, state: StreamState | None) -> ParsedTable:
        refuse_other_width(X := checked(X), self.n_features_in_)
        parsed = fitted.read(X, state)
        refuse_other_order(as_given(parsed).table, fitted.schema)
        return parsed


def _method_parameter(fitted: Fitted) -> Any:
    """Return the fill or forecast method that was chosen, by name if it has its default settings."""
    chose_forecaster = fitted.forecaster and fitted.forecaster != FORECASTERS.resolve("weave")
    method: Any = fitted.forecaster if chose_forecaster else fitted.method
    return (FORECASTERS if chose_forecaster else FILLERS).name_of(method) if method == type(method)() else method
