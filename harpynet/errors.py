"""The errors that harpynet raises. Each message is one line: the place, the cause, the remedy."""

import re

_QUOTED = 40  # characters of a long token that a message shows
_LONG_TOKEN = re.compile(r"[^\s/]{256,}")  # longer than a file's name can be
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")
_LONGEST_MESSAGE = 2000


def shortened(message: str) -> str:
    """Fit for a terminal, whatever it quotes: only the start of a long token, and no controls."""
    message = _LONG_TOKEN.sub(lambda token: f"{token[0][:_QUOTED]}…{token[0][-2:]}", message)
    if len(message) > _LONGEST_MESSAGE:  # the place comes first, and the remedy last
        message = f"{message[:300]}…{message[-300:]}"
    return _CONTROL.sub(lambda control: repr(control[0])[1:-1], message)


class HarpynetError(Exception):
    """The base of every error that a user can put right."""

    def __str__(self) -> str:
        return shortened(super().__str__())


class InputError(HarpynetError, ValueError):
    """A file, or the data in it, cannot be used."""


class OptionError(HarpynetError, ValueError):
    """An option has an impossible value, or does not go with another."""


class MissingExtraError(HarpynetError, ImportError):
    """An optional package is not installed."""

    def __init__(self, extra: str, purpose: str) -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra; "
            f'in a clone of harpynet, run: pip install ".[{extra}]"'
        )
        self._arguments = extra, purpose

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        """Lets the error come back from another process."""
        return type(self), self._arguments
