"""The interface of a file that was read, which each format implements."""

from abc import ABC, abstractmethod
from typing import Any, BinaryIO

import pandas as pd

from gapweave.io.completion import Completion


class InputFile(ABC):
    """A file that was read.

    Attributes:
        frame: The table that it holds.
        description: How it was read, as a phrase.
        decimal: The decimal mark of its numbers.
        notes: What was odd about it, as whole sentences.
        takes_new_times: Whether ``write`` can add the columns of a completion's ``templates``.
    """

    frame: pd.DataFrame
    description: str
    decimal: str = "."
    notes: tuple[str, ...] = ()
    takes_new_times: bool = False

    @property
    def data(self) -> Any:
        """What is given to the library."""
        return self.frame

    @abstractmethod
    def write(self, completion: Completion, stream: BinaryIO) -> tuple[str, ...]:
        """Write the same file with the changes made, and return what the user should know of the result."""
