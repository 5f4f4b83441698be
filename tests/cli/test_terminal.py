import re

import pytest
from rich.cells import cell_len

HOSTILE = "[red]x[/b]\x1b[2J\x9b\x07"
ESCAPED = r"[red]x[/b]\x1b[2J\x9b\x07"
COLOUR = r"\x1b\[(\d+;)*[39]\d(;\d+)*m"


@pytest.mark.parametrize(("columns", "has_tags"), [(50, False), (80, False), (140, True)])
def test_a_table_fits_the_window_and_keeps_what_matters_most(here, on_terminal, columns, has_tags):
    here.client.enqueue(shell="echo " + "山田 " * 60, tags=["tenant:acme"])
    lines = on_terminal("ls", columns=columns).lines
    assert max(map(cell_len, lines)) <= columns
    assert re.search(r"echo 山田.*… +queued .*(now|\ds ago) .*no daemon", lines[1])
    assert ("tenant:acme" in lines[1]) == has_tags


def test_states_have_colours_unless_no_color_is_set(here, on_terminal):
    here.client.enqueue("m:job")
    assert re.search(COLOUR + "queued", on_terminal("ls"))
    assert not re.search(COLOUR, on_terminal("ls", env={"NO_COLOR": "1"}))


def test_a_jobs_text_never_acts_on_the_terminal(here, on_terminal):
    here.write("m.py", "def job(text):\n    print(text)\n    raise ValueError(text)\n")
    here.client.enqueue("m:job", HOSTILE, tags=[HOSTILE], retries=0)
    here.burst()
    here.client.enqueue(shell=HOSTILE, queue=HOSTILE)
    for args in (["ls"], ["show", 1], ["show", 2], ["logs", 1], ["wait", 1], ["status"], ["ls", "--json"]):
        shown = "\n".join(on_terminal(*args, columns=250).lines)
        assert not set(shown) & set("\x1b\x9b\x07"), args
        assert ESCAPED in shown or "--json" in args, args
    assert here.json("show", 1)["tags"] == [HOSTILE]


def test_logs_keep_a_jobs_own_colours_and_then_end_them(here, on_terminal):
    here.client.enqueue(shell=r"printf '\033[32mgreen'")
    here.burst()
    assert on_terminal("logs", 1) == "\x1b[32mgreen\x1b[0m\r\n"


def test_waiting_shows_the_jobs_progress_as_a_bar(here, on_terminal):
    here.write(
        "m.py",
        """
        import os, time
        def job(ctx):
            ctx.progress(40, "[b]copying")
            while not os.path.exists("go"):
                time.sleep(0.02)
        """,
    )
    here.daemon()

    def finish_once_seen(shown):
        if "[b]copying" in shown:
            here.write("go", "")

    shown = on_terminal("enqueue", "m:job", "--wait", on_output=finish_once_seen)
    assert any("━" in line and "40%" in line for line in shown.lines)
    assert "job 1 succeeded in" in shown.lines[-1]
