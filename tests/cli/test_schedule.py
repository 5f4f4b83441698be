from pathlib import Path


def test_a_schedule_is_added_triggered_paused_and_removed(project):
    add = ("schedule", "add", "digest", "m:job", "--input", "7", "--tag", "a", "--timezone", "Asia/Tokyo")
    assert "Added schedule 'digest': every 10m" in project.run(*add, "--every", "10m").stderr
    assert "Updated" in project.run(*add, "--cron", "0 8 * * *", "--overlap", "queue").stderr
    job = project.client.get(int(project.run("schedule", "trigger", "digest").stdout))
    assert (job.schedule, job.input, job.tags) == ("digest", 7, ["a"])
    project.run("schedule", "pause", "digest")
    [listed] = project.json("schedule", "ls")
    assert (listed["timezone"], listed["overlap"], listed["paused"]) == ("Asia/Tokyo", "queue", True)
    project.run("schedule", "rm", "digest")
    assert project.client.schedules() == []


def test_the_list_has_words_and_the_last_result(here):
    here.client.upsert_schedule("nightly", shell="true", cron="30 2 * * *")
    here.client.trigger_schedule("nightly")
    here.burst()
    here.client.pause_schedule("nightly")
    assert "Resumed" in here.run("schedule", "resume", "nightly").stderr
    row = here.run("schedule", "ls").stdout.splitlines()[1]
    assert all(part in row for part in ("at 02:30 every day", "T02:30:00", " succeeded ")) and row.endswith(
        "s"
    )


def test_a_backfill_prints_an_id_for_each_occurrence(here):
    here.client.upsert_schedule("daily", "m:job", cron="@daily", timezone="UTC")
    done = here.run("schedule", "trigger", "daily", "--for", "2020-01-01", "--until", "2020-01-03")
    assert [here.client.get(int(line)).scheduled_for.day for line in done.stdout.splitlines()] == [1, 2, 3]


def test_next_gives_times_in_the_zone_without_a_database(here):
    args = ("schedule", "next", "0 9 * * *", "--timezone", "Europe/Berlin", "--after", "2026-03-28", "-n", 2)
    expected = ["2026-03-28T09:00:00+01:00", "2026-03-29T09:00:00+02:00"]
    assert here.json(*args) == here.run(*args).stdout.splitlines() == expected
    assert not Path(here.db).exists()


def test_a_bad_expression_is_exit_2_and_an_unknown_name_exit_1(refusal):
    assert "61" in refusal("schedule", "next", "61 * * * *")
    assert "there is no schedule 'x'" in refusal("schedule", "rm", "x", code=1)
