"""Values that are worked out once and kept on an object."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """As in functools, but without the lock that Python 3.11 shares among all instances of a class.

    A child forked while another thread holds that lock would wait for ever. Two threads may both work the value out.
    """

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self.function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self.function.__name__] = self.function(instance)
        return value
