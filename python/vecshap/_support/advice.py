"""Words an error's advice in the syntax of whoever will read it: Python's or the command's."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IS_FOR_COMMAND = ContextVar("is_for_command", default=False)
_WAYS_TO_SAVE_MEMORY = ContextVar[tuple[str, ...]]("ways_to_save_memory", default=())

SAVE_IN_PYTHON = (
    "load it in Python, and give the command the file that "
    "vecshap.TreeEnsemble.from_model(model).save(path) writes"
)
"""The command's way to any model that only a live library can read."""


@contextmanager
def advising_the_command() -> Iterator[None]:
    """Errors that are raised in the block are read by a user of the `vecshap` command."""
    token, ways = _IS_FOR_COMMAND.set(True), _WAYS_TO_SAVE_MEMORY.set(())
    try:
        yield
    finally:
        _IS_FOR_COMMAND.reset(token)
        _WAYS_TO_SAVE_MEMORY.reset(ways)


def advice(python: str, *, command: str) -> str:
    """Call this as the error is raised, not on import."""
    return command if _IS_FOR_COMMAND.get() else python


def offer_to_save_memory(*ways: str) -> None:
    """Only the command knows which of its options would make its job smaller."""
    _WAYS_TO_SAVE_MEMORY.set(ways)


def memory_advice(python: str) -> str:
    """A sentence to end an error about a lack of memory."""
    ways = ", or ".join(_WAYS_TO_SAVE_MEMORY.get()) or "run it where more memory is free"
    return advice(python, command=f"{ways[0].upper()}{ways[1:]}.")


def option(name: str, value: object = None) -> str:
    """An argument that the command also has: `model_output="raw"`, or `--model-output raw`."""
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return advice(f"`{name}`", command=flag)
    literal = f'"{value}"' if isinstance(value, str) else value
    return advice(f"{name}={literal}", command=f"{flag} {value}")
