from prometheus_client.parser import text_string_to_metric_families

from nexjob_cli import Client
from tests.dashboard.web import AS_BROWSER, operator, visitor

ODD = 'a "quoted" \\ queue'


def scrape(client):
    families = text_string_to_metric_families(operator(client).get("/metrics").text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


def test_prometheus_reads_depth_waits_outcomes_durations_and_schedules(client, database, end):
    for name in ("backup", "report"):
        client.upsert_schedule(name, f"ops:{name}", every="1h")
    backup = end(database, client.trigger_schedule("backup"), seconds=2)
    end(database, client.trigger_schedule("report"), "broke", seconds=40)
    client.enqueue("shop:charge", queue=ODD)

    found = scrape(client)
    assert found["nexjob_jobs", ODD, "queued"] == 1
    assert 0 < found["nexjob_queue_oldest_wait_seconds", ODD] < 120
    assert found["nexjob_queue_oldest_wait_seconds", "default"] == 0
    assert found["nexjob_jobs_finished_total", "default", "failed"] == 1
    assert found["nexjob_jobs_finished_total", ODD, "failed"] == 0
    buckets = [found["nexjob_job_duration_seconds_bucket", le, "default"] for le in ("1.0", "5.0", "60.0")]
    assert buckets == [0, 1, 2]
    assert round(found["nexjob_job_duration_seconds_sum", "default"]) == 42
    last_success = "nexjob_schedule_last_success_timestamp_seconds"
    assert found[last_success, "", "backup"] == client.get(backup).finished_at.timestamp()
    assert found[last_success, "", "report"] == 0
    assert found["nexjob_schedule_last_run_failed", "", "report"] == 1
    assert found["nexjob_nodes",] == 0

    client.remove_many(state="failed")
    assert scrape(client)["nexjob_jobs_finished_total", "default", "failed"] == 1


def test_health_follows_the_database_and_says_no_more(postgres_server, postgres_database):
    with Client(postgres_database) as client:
        client.enqueue("shop:charge")
        health = visitor(client).get("/healthz")
        assert (health.status_code, health.text) == (200, "up\n")

        postgres_server.stop("fast")
        health = visitor(client).get("/healthz")
        assert (health.status_code, health.text) == (503, "down\n")
        page = operator(client).get("/", headers=AS_BROWSER)
        assert (page.status_code, postgres_server.password in page.text) == (503, False)

        postgres_server.start()
        assert visitor(client).get("/healthz").status_code == 200
