"""The web dashboard. Flask is imported on first use, so that a daemon that starts one never loads it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nexjob_cli.dashboard.app import create_app

__all__ = ["create_app"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from nexjob_cli.dashboard.app import create_app

    return create_app
