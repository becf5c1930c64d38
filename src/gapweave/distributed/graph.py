"""A Dask task graph, built task by task."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from uuid import uuid4

from dask.delayed import Delayed
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

MOST_BRANCHES = 16
"""The most inputs of one step of a reduction, and the most outputs of one step of regrouping."""


@dataclass
class TaskGraph:
    """A flat mapping of keys to tasks. With ``dask.delayed``, each task would copy the layers of all before it."""

    tasks: dict[Any, Any] = field(default_factory=dict)
    _token: str = field(default_factory=lambda: uuid4().hex)
    _numbers: count = field(default_factory=count)

    def add(self, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """Add a call of the function. Each ``TaskRef`` among the arguments stands for the result of that task."""
        key = self._key(function.__name__)
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def share(self, value: object) -> TaskRef:
        """Add a value that is sent once to each worker, instead of with every task that uses it."""
        key = self._key(type(value).__name__)
        self.tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def reduced(self, function: Callable[..., Any], refs: Sequence[TaskRef], *arguments: Any) -> TaskRef:
        """Add a tree reduction, whose steps call ``function(*arguments, *results)``."""
        while len(refs) > 1:
            refs = [
                self.add(function, *arguments, *refs[start : start + MOST_BRANCHES])
                for start in range(0, len(refs), MOST_BRANCHES)
            ]
        return refs[0]

    def needed_for(self, refs: Iterable[TaskRef]) -> dict[Any, Any]:
        return cull(self.tasks, [ref.key for ref in refs])[0]

    def compute(self, refs: Iterable[TaskRef]) -> tuple[Any, ...]:
        """Compute these tasks on the scheduler that Dask is set to use, and return their results."""
        gathered = self.add(_gather, *refs)
        return Delayed(gathered.key, self.needed_for([gathered])).compute()

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name.strip('_').lower()}-{self._token}", next(self._numbers)


def _gather(*results: Any) -> tuple[Any, ...]:
    return results
