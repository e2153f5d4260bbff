"""Failures that the user can mend. The command line shows them without a traceback."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import PurePath


class UserError(ValueError):
    """The message names the cause and, where there is one, the remedy."""


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Puts the subject in front of the message of a `UserError`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {error}") from error


@contextlib.contextmanager
def reading(path: PurePath) -> Iterator[None]:
    """Turns whatever a parser raises into an error that names the file."""
    try:
        with about(path):
            yield
    except FileNotFoundError as error:
        raise UserError(f"{path} is missing.") from error
    except (UserError, PermissionError):
        raise
    except MemoryError as error:
        raise UserError(f"{path} does not fit in memory, or its header is damaged.") from error
    except Exception as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise UserError(f"{path} is damaged or of another format: {cause}") from error


def some_of(names: Sequence[str], most: int = 3) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
