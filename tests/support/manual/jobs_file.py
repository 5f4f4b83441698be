"""The jobs file's man page, from the descriptions in its JSON Schema."""

from nexjob_cli.config import json_schema
from tests.support.manual.formats import Block, Code, Heading, Page, Terms

_INTRODUCTION = (
    "The jobs file is TOML, and every key is optional. Relative paths start at its folder. An option given "
    "to nexjob enqueue wins over the job's own key, and that over [defaults]. The daemon reloads the file "
    "when it changes, and keeps the last good one if it is wrong. nexjob check lists every error, and "
    "nexjob(1) says where the file is looked for."
)
_EXAMPLE = """\
timezone = "Europe/Berlin"

[jobs.dump]
command = "pg_dump app | zstd > app-$(date +%F).zst"
cron = "30 2 * * *"
timeout = "1h"

[jobs.upload]
command = ["rclone", "copy", ".", "remote:backups"]
depends_on = ["dump"]
retries = 3
"""
_HEADINGS = {
    "JobTable": "[jobs.NAME]",
    "DefaultsTable": "[jobs.NAME] and [defaults]",
    "BackoffTable": "backoff",
    "WindowTable": "window",
    "QueueTable": "[queues.NAME]",
    "ResourceTable": "[resources.NAME]",
    "RetentionTable": "[retention]",
}
_KINDS = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "table"}


def page() -> Page:
    schema = json_schema()
    tables = {name: table["properties"] for name, table in schema["$defs"].items()}
    tables["JobTable"] = {
        key: each for key, each in tables["JobTable"].items() if key not in tables["DefaultsTable"]
    }
    blocks: list[Block] = [Heading("Description"), _INTRODUCTION, Heading("Keys")]
    blocks += [Heading("At the top of the file", is_minor=True), _keys(schema["properties"])]
    for name in sorted(tables, key=list(_HEADINGS).index):
        blocks += [Heading(_HEADINGS[name], is_minor=True), _keys(tables[name])]
    blocks += [Heading("Example"), Code(_EXAMPLE.splitlines()), Heading("See also"), "nexjob(1), crontab(5)"]
    return Page("nexjob.toml", 5, "the jobs file of nexjob", blocks)


def _keys(properties: dict) -> Terms:
    return Terms("Key", [(f"{key} ({_kind(each)})", each["description"]) for key, each in properties.items()])


def _kind(value: dict) -> str:
    if "$ref" in value:
        return "table"
    if "enum" in value:
        return ", ".join(value["enum"])
    if "anyOf" in value:
        return f"any of {_kind(value['anyOf'][0])}"
    kinds = value.get("type", "any value")
    return " or ".join(_KINDS.get(kind, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds))
