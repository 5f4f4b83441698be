"""Template filters: numbers, times and users' values as short text."""

import json
import re
from datetime import datetime
from typing import Any

from flask import request
from markupsafe import Markup, escape

from nexjob_cli.dashboard.site import now
from nexjob_cli.model.durations import format_duration

_UNITS = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
_LONGEST_VALUE = 20_000
_COMMAND = re.compile(r"`([^`]+)`")
_SHOW = re.compile(r"nexjob show ([0-9]+)")


def number(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    return "<1ms" if seconds < 0.001 else format_duration(seconds)


def elapsed(start: datetime, end: datetime | None = None) -> str:
    return duration(((end or now()) - start).total_seconds())


def relative(moment: datetime) -> Markup:
    """Such as "5m ago" or "in 2h 10m". The page's script adds the local time as a tooltip."""
    ahead = (moment - now()).total_seconds()
    size, unit = next((each for each in _UNITS if abs(ahead) >= each[0]), _UNITS[-1])
    count, rest = divmod(int(abs(ahead)), size)
    text = f"{count}{unit}"
    if unit in "dh" and count < 10:
        smaller, smaller_unit = _UNITS[_UNITS.index((size, unit)) + 1]
        text += f" {rest // smaller}{smaller_unit}" if rest >= smaller else ""
    text = "now" if not count else f"in {text}" if ahead > 0 else f"{text} ago"
    return Markup(f'<time datetime="{moment.isoformat()}">{text}</time>')


def clock(moment: datetime, form: str = "full") -> Markup:
    """The page's script rewrites this in the browser's zone."""
    text = moment.strftime("%Y-%m-%d %H:%M:%S %Z" if form == "full" else "%H:%M")
    return Markup('<time datetime="{}" data-clock="{}">{}</time>').format(moment.isoformat(), form, text)


def clipped(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def pretty(value: Any) -> str:
    """Indented JSON, of which no more is made than is shown."""
    text = ""
    for piece in json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(value):
        if len(text := text + piece) > _LONGEST_VALUE:
            break
    return clipped(text, _LONGEST_VALUE)


def prose(text: str) -> Markup:
    """One of nexjob's own messages, with its `commands` set as code and `nexjob show 7` as a link."""

    def as_markup(match: re.Match[str]) -> str:
        if shown := _SHOW.fullmatch(match[1]):
            return f'<a href="{escape(request.script_root)}/jobs/{shown[1]}">job {shown[1]}</a>'
        return f"<code>{match[1]}</code>"

    return Markup(_COMMAND.sub(as_markup, str(escape(text[:1].upper() + text[1:]))))


FILTERS = {
    each.__name__: each
    for each in (number, counted, duration, elapsed, relative, clock, clipped, pretty, prose)
}
