import re
import subprocess
import sys
from pathlib import Path

import nexjob_cli

JOBS = """
from dataclasses import dataclass
from typing import TypedDict, assert_type
from nexjob_cli import AsyncClient, Client, Job, JobContext

@dataclass
class Receipt:
    order: int

class Refund(TypedDict):
    order: int

class Other(TypedDict):
    name: str

def send(receipt: Receipt) -> None: ...
async def send_async(receipt: Receipt, ctx: JobContext) -> None: ...
def context_first(ctx: JobContext, receipt: Receipt) -> None: ...
def refund(refund: Refund) -> None: ...
def charge(order: int, amount: float) -> None: ...
def double(n: int) -> int: return 2 * n
def tidy(ctx: JobContext) -> None: ...
"""
CALLS = """
    assert_type(AWAIT client.enqueue(send, Receipt(7), delay="5m", connection=object()), int)
    AWAIT client.enqueue(send_async, Receipt(7))
    AWAIT client.enqueue(context_first, Receipt(7))
    AWAIT client.enqueue(refund, Refund(order=7))
    AWAIT client.enqueue(charge, {"order": 7, "amount": 1.5})
    AWAIT client.enqueue(double, 2)
    AWAIT client.enqueue(tidy)
    AWAIT client.enqueue("mymod:job", [1])
    AWAIT client.enqueue(shell="true")
    assert_type(AWAIT client.list(state="failed"), list[Job])
    AWAIT client.enqueue(send, "receipt")  # wrong
    AWAIT client.enqueue(send)  # wrong
    AWAIT client.enqueue(send_async, 7)  # wrong
    AWAIT client.enqueue(context_first, 7)  # wrong
    AWAIT client.enqueue(refund, Other(name="x"))  # wrong
    AWAIT client.enqueue(double, "2")  # wrong
    AWAIT client.enqueue(send, Receipt(7), prority=1)  # wrong
    AWAIT client.cancel("7")  # wrong
"""


def test_mypy_checks_the_input_against_the_function(tmp_path):
    source = (
        f"{JOBS}\ndef blocking(client: Client) -> None:{CALLS.replace('AWAIT ', '')}"
        f"\nasync def awaited(client: AsyncClient) -> None:{CALLS.replace('AWAIT', 'await')}"
    )
    (tmp_path / "usage.py").write_text(source)
    # Third-party packages are left out, which makes this several times quicker.
    options = ["--strict", "--no-site-packages", "--follow-imports=silent", "--cache-dir=/dev/null"]
    (tmp_path / "nexjob_cli").symlink_to(Path(nexjob_cli.__file__).parent)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "usage.py"], cwd=tmp_path, capture_output=True, text=True
    )
    flagged = {int(line) for line in re.findall(r"^usage.py:(\d+): error", done.stdout, re.MULTILINE)}
    wrong = {number for number, line in enumerate(source.splitlines(), 1) if line.endswith("# wrong")}
    assert flagged == wrong, done.stdout + done.stderr
