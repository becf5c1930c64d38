"""Saving and loading fitted models. docs/model-format.md describes the file."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from gapweave.core.atomic import writing_whole
from gapweave.core.errors import MissingExtraError
from gapweave.io.model_file import archive
from gapweave.io.model_file.encoding import built, decoded, encoded, mapped
from gapweave.io.model_file.tags import tag_of
from gapweave.io.model_file.upgrades import upgraded
from gapweave.methods.registry import FILLERS

if TYPE_CHECKING:
    from gapweave.pipeline.fitted import Fitted


def save(fitted: "Fitted", path: str | PathLike[str], **attachments: Any) -> None:
    """Write the file whole, or leave what was there."""
    with writing_whole(Path(path).expanduser()) as stream:
        write(fitted, stream, **attachments)


def write(fitted: "Fitted", stream: BinaryIO, **attachments: Any) -> None:
    """Write the model to a stream. The ``attachments`` are stored beside it, and ``read`` returns them too."""
    assert fitted.complete
    method = FILLERS.name_of(fitted.method)
    content, arrays = encoded({"fitted": fitted, **attachments})
    archive.write(stream, {"method": method, "content": content}, arrays)


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the model under the key ``"fitted"``, and its attachments."""
    path = Path(path).expanduser()
    body, arrays, version = archive.read(path)
    with archive.refusing_damage(path):
        if (method := body["method"]) not in FILLERS.paths:
            raise archive.newer(f"The model's method is {method[:40]!r}, which this release does not know")
        try:
            content = mapped(upgraded(decoded(body["content"], arrays), version), built)
        except ModuleNotFoundError as error:
            raise MissingExtraError(
                f"This {method} model needs {error.name}, which is not installed. In a clone of gapweave, run: "
                'pip install ".[neural]"'
            ) from error
        if tag_of(type(content["fitted"])) != "fitted":
            raise ValueError("it holds no fitted model")
    return content


def load(path: str | PathLike[str]) -> "Fitted":
    return read(path)["fitted"]
