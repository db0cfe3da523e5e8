"""A user's own function, compiled so that a mistake in it is an error and not a crash."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..errors import ArgumentError, ArgumentTypeError
from .kernels import loading
from .signatures import type_of


@dataclass(frozen=True, repr=False)
class UserFunction:
    """Unlike a kernel, it may allocate, checks every index, and is not cached on disk. It is pickled by value."""

    plain: Callable[..., Any]
    dispatcher: Any

    @classmethod
    def of(cls, function: Any, decorator: str, *forms: tuple[str, ...]) -> UserFunction:
        """``forms`` are the parameters that it may have."""
        plain = getattr(function, "py_func", function)
        wanted = " or ".join(f"({', '.join(form)})" for form in forms)
        if not inspect.isfunction(plain):
            raise ArgumentTypeError(f"{decorator} takes a plain function of {wanted}, not {function!r}.")
        signature = inspect.signature(plain)
        positional = all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in signature.parameters.values())
        if not positional or len(signature.parameters) not in map(len, forms):
            raise ArgumentTypeError(f"{plain.__name__} takes {signature}, but {decorator} calls it with {wanted}.")
        if plain.__defaults__:
            raise ArgumentTypeError(
                f"{plain.__name__} takes {signature}, but {decorator} passes every argument, as {wanted}.",
                "Remove the default. A constant belongs inside the function.",
            )
        return cls(plain, _jit(plain, boundscheck=True))

    def __reduce__(self) -> tuple[Any, ...]:
        # A process that gets the same dispatcher again keeps the one that it has compiled.
        return _of_dispatcher, (self.dispatcher,)

    def __repr__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return self.plain.__name__

    def compiled(self, parameters: list[Any], returns_many: bool) -> Any:
        """For parameters with these annotations, to be passed to a ``user_loop``."""
        with loading:
            import numba

            from .compiler import numba_type

            if numba.config.DISABLE_JIT:
                return self.dispatcher
            if not self.dispatcher.signatures:
                try:
                    self.dispatcher.compile(tuple(numba_type(type_of(each)) for each in parameters))
                except Exception as error:
                    raise ArgumentTypeError(
                        f"{self.name} does not compile.",
                        "Keep to the Python and NumPy that Numba supports, and do not change the arguments. "
                        f"Numba says:\n{error}",
                    ) from None
                self.dispatcher.disable_compile()
            returned = self.dispatcher.nopython_signatures[0].return_type
        many = isinstance(returned, numba.types.List | numba.types.UniTuple) or getattr(returned, "ndim", 0) == 1
        number = isinstance(
            returned.dtype if many else returned, numba.types.Integer | numba.types.Float | numba.types.Boolean
        )
        if not (number and many == returns_many):
            wanted = "h numbers, as np.full(h, value) does" if returns_many else "one number"
            raise ArgumentError(f"{self.name} must always return {wanted}, but returns {returned}.")
        return self.dispatcher

    def result(self, given: str, remedy: str, *arguments: Any) -> Any:
        """Call it again where a loop has stopped. ``given`` describes the arguments."""
        try:
            return self.dispatcher(*arguments)
        except Exception as error:
            raise ArgumentError(f"{self.name} raised {type(error).__name__} for {given}: {error}.", remedy) from None


def _of_dispatcher(dispatcher: Any) -> UserFunction:
    return UserFunction(getattr(dispatcher, "py_func", dispatcher), dispatcher)


def user_loop(function: Callable[..., int]) -> Callable[..., int]:
    """Compile a loop anew for each compiled user function that it gets as its first argument.

    It must catch what that raises, and pass it only ``borrowed`` arrays: Numba frees nothing on the way of an error.
    """
    dispatcher = cache(lambda: _jit(function))
    return lambda *arguments: dispatcher()(*arguments)


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    with loading:
        from .compiler import jit

        return jit(function, error_model="numpy", **options)
