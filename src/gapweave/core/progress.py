"""Progress of long work. The library stays silent unless someone listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Listener = Callable[[str, int, int], None]
Item = TypeVar("Item")

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call ``listener(stage, done, total)`` as the work inside the block advances."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(stage: str, items: Sequence[Item]) -> Iterator[Item]:
    """Yield the items, telling the listener how many are done."""
    listener = _listener.get() or (lambda *_: None)
    for done, item in enumerate(items):
        listener(stage, done, len(items))
        yield item
    listener(stage, len(items), len(items))
