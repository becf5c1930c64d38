"""Fitted models to a file and back. docs/model-format.md describes the file."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from gapweave.core.atomic import writing_whole
from gapweave.methods.registry import FILLERS
from gapweave.storage import archive
from gapweave.storage.encoding import decoded, encoded
from gapweave.storage.types import Types

if TYPE_CHECKING:
    from gapweave.fitted import Fitted


def save(fitted: "Fitted", path: str | PathLike[str], **attachments: Any) -> None:
    """Write the file whole, or leave what was there."""
    with writing_whole(Path(path).expanduser()) as stream:
        write(fitted, stream, **attachments)


def write(fitted: "Fitted", stream: BinaryIO, **attachments: Any) -> None:
    """The ``attachments`` are stored beside the model, and come back from ``read``."""
    method = FILLERS.name_of(fitted.method)
    content, arrays = encoded({"fitted": fitted.completed(), **attachments}, Types(method))
    archive.write(stream, {"method": method, "content": content}, arrays)


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """The model under the key ``"fitted"``, and its attachments."""
    path = Path(path).expanduser()
    document, arrays = archive.read(path)
    with archive.refusing_damage(path):
        types = Types(document["method"])
        content = decoded(document["content"], arrays, types)
        if not isinstance(content["fitted"], types.named("Fitted")):
            raise ValueError("it holds no fitted model")
    return content


def load(path: str | PathLike[str]) -> "Fitted":
    return read(path)["fitted"]
