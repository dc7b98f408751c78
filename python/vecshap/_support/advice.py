"""Words an error's advice in the syntax of whoever will read it: Python's or the command's."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IS_FOR_COMMAND = ContextVar("is_for_command", default=False)

SAVE_IN_PYTHON = (
    "load it in Python, and give the command the file that "
    "vecshap.TreeEnsemble.from_model(model).save(path) writes"
)
"""The command's way to any model that only a live library can read."""


@contextmanager
def advising_the_command() -> Iterator[None]:
    """Errors that are raised in the block are read by a user of the `vecshap` command."""
    token = _IS_FOR_COMMAND.set(True)
    try:
        yield
    finally:
        _IS_FOR_COMMAND.reset(token)


def advice(python: str, *, command: str) -> str:
    """Call this as the error is raised, not on import."""
    return command if _IS_FOR_COMMAND.get() else python


def option(name: str, value: object = None) -> str:
    """An argument that the command also has: `model_output="raw"`, or `--model-output raw`."""
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return advice(f"`{name}`", command=flag)
    literal = f'"{value}"' if isinstance(value, str) else value
    return advice(f"{name}={literal}", command=f"{flag} {value}")
