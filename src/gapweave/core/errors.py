"""The errors that gapweave raises. Each message says what was found, where, and what to try."""


class GapweaveError(Exception):
    """The base of every error that is the input's or the environment's fault, not a bug."""


class DataError(GapweaveError, ValueError):
    """The table or file cannot be used as it is."""


class OptionError(GapweaveError, ValueError):
    """An option, a method's name or one of its settings is not valid."""


class MissingExtraError(GapweaveError, ImportError):
    """An optional dependency is needed and is not installed."""
