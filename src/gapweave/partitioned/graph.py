"""A Dask task graph, built task by task."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from uuid import uuid4

from dask.delayed import Delayed
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

FAN = 16
"""The most ways that one step of a reduction or an exchange branches."""


@dataclass
class Graph:
    """One flat mapping of tasks. With ``dask.delayed``, each task would copy the layers of all before it."""

    tasks: dict[Any, Any] = field(default_factory=dict)
    _token: str = field(default_factory=lambda: uuid4().hex)
    _numbers: count = field(default_factory=count)

    def add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """A call, in which each ``TaskRef`` among the arguments stands for its task's result."""
        key = self._key(function.__name__)
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def share(self, value: object) -> TaskRef:
        """A value that travels once to each worker, not with every task."""
        key = self._key(type(value).__name__)
        self.tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def reduced(self, function: Callable[..., Any], refs: Sequence[TaskRef], *arguments: Any) -> TaskRef:
        """``function(*arguments, *results)``, applied again to its own results until one is left."""
        while len(refs) > 1:
            refs = [self.add(function, *arguments, *refs[start : start + FAN]) for start in range(0, len(refs), FAN)]
        return refs[0]

    def needed_for(self, refs: Iterable[TaskRef]) -> dict[Any, Any]:
        return cull(self.tasks, [ref.key for ref in refs])[0]

    def compute(self, refs: Iterable[TaskRef]) -> tuple[Any, ...]:
        """The results, from the scheduler that Dask is set to use."""
        gathered = self.add(_gather, *refs)
        return Delayed(gathered.key, self.needed_for([gathered])).compute()

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name.strip('_').lower()}-{self._token}", next(self._numbers)


def _gather(*results: Any) -> tuple[Any, ...]:
    return results
