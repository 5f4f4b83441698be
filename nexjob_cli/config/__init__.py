"""Jobs files and crontabs in, values out. Each name is imported on first use, to keep commands quick."""

from typing import TYPE_CHECKING

from nexjob_cli.model.lazy import importer

if TYPE_CHECKING:
    from nexjob_cli.config.crontab_import import Imported, import_crontabs
    from nexjob_cli.config.loading import load
    from nexjob_cli.config.location import Location, locate
    from nexjob_cli.config.machine import lint
    from nexjob_cli.config.schema import json_schema
    from nexjob_cli.config.starter import write_starter

__all__ = [
    "Imported",
    "Location",
    "import_crontabs",
    "json_schema",
    "lint",
    "load",
    "locate",
    "write_starter",
]

_MODULES = {
    "Imported": "crontab_import",
    "import_crontabs": "crontab_import",
    "load": "loading",
    "Location": "location",
    "locate": "location",
    "lint": "machine",
    "json_schema": "schema",
    "write_starter": "starter",
}

__getattr__ = importer(__name__, _MODULES)
