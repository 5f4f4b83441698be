"""Wording that error messages share."""

from collections.abc import Iterable, Sequence


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suffix for a message, such as "; did you mean 'retries'?", or "" when nothing is near."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word[:200].lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def quoted(value: object) -> str:
    """A user's value, shortened and escaped so that it fits on one line."""
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= 80 else f"{text[:70]}...{text[-7:]}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """The words as in a sentence: "a, b and c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"
