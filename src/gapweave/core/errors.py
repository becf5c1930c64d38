"""The errors that gapweave raises. Each message says what was found, where, and what to try."""


class GapweaveError(Exception):
    """The base of every error that is the input's or the environment's fault, and not a bug.

    Examples
    --------
    >>> try:
    ...     gw.read("absent.csv")
    ... except gw.GapweaveError as error:
    ...     print("absent.csv" in str(error))
    True
    """


class DataError(GapweaveError, ValueError):
    """The table or file cannot be used as it is.

    Examples
    --------
    >>> gw.fill(np.array([1.0, np.inf, 3.0]))
    Traceback (most recent call last):
    gapweave.core.errors.DataError: ... holds 1 infinite value, the first in row 2. ...
    """


class OptionError(GapweaveError, ValueError):
    """An option, a method's name or one of its settings is not valid.

    Examples
    --------
    >>> gw.fill(np.array([1.0, np.nan, 3.0]), "lineal")
    Traceback (most recent call last):
    gapweave.core.errors.OptionError: There is no method 'lineal'. Did you mean 'linear'? ...
    """


class MissingExtraError(GapweaveError, ImportError):
    """An optional dependency is needed and is not installed. The message names the extra to install.

    Examples
    --------
    >>> issubclass(gw.MissingExtraError, ImportError)
    True
    """
