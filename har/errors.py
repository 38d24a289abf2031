"""The one exception that stands for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches


class HarError(Exception):
    """Bad input or settings. The message names the cause and the remedy; commands print it without a traceback."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names joined for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more if texts else "none"


def unknown(what: str, name: str, known: Iterable[str]) -> HarError:
    """The error for a name that is not among `known`, with the nearest spelling."""
    choices = list(known)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return HarError(f"Unknown {what} {name!r}.{hint} Choose from: {listing(choices)}.")


def check_version(where: object, what: str, found: int, known: int) -> None:
    if found > known:
        raise HarError(f"{where} has {what} format {found}, newer than this har reads. Upgrade har.")
