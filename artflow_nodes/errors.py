"""The one exception that means "the input is wrong", as opposed to "the program is"."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Real


class ArtFlowError(ValueError):
    """Carries one line, fit to show a user, that names the bad file or value and the cause.

    >>> from artflow_nodes import read_picture
    >>> try:
    ...     read_picture("missing.jpg")
    ... except ArtFlowError as error:
    ...     print(error)
    missing.jpg: no such file
    """


def require_choice(name: str, value: object, allowed: Collection[object]) -> None:
    if value not in tuple(allowed):  # A dictionary would raise for a list.
        raise ArtFlowError(f"{name} must be one of {', '.join(map(str, allowed))}, not {value!r}")


def require_range(name: str, value: float, low: float, high: float) -> None:
    if not isinstance(value, Real):
        raise ArtFlowError(f"{name} must be a number, not {value!r}")
    if not low <= value <= high:
        raise ArtFlowError(f"{name} must be from {low:g} to {high:g}, not {value:g}")


def describe(error: BaseException) -> str:
    lines = str(getattr(error, "strerror", None) or error).splitlines()
    return lines[0] if lines else type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    """MPS says so only in words, and some of CUDA's allocators only by the error's class."""
    return type(error).__name__.endswith("MemoryError") or "out of memory" in str(error)


@contextmanager
def blaming(subject: object, problem: str, *kinds: type[BaseException]) -> Iterator[None]:
    """Turn a library's errors of these kinds into one line that names the file."""
    try:
        yield
    except ArtFlowError:
        raise
    except kinds as error:
        raise ArtFlowError(f"{subject}: {problem} ({describe(error)})") from error
