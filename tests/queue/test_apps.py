"""Several services on one database, and jobs that a node cannot run."""

import pytest

from nexjob_cli.model.errors import InputError


def service(cluster, app, text=""):
    client = cluster.configure(f'app = "{app}"\n{text}', f"{app}.toml")
    return client, cluster.node()


def test_each_app_runs_its_own_jobs_even_under_the_same_names(cluster):
    billing, billing_node = service(cluster, "billing", 'jobs.sync.command = "echo billing"')
    shop, shop_node = service(cluster, "shop", 'jobs.sync.command = "echo shop"')
    ours = [billing.enqueue("sync"), billing.enqueue("m:f")]
    theirs = [shop.enqueue("sync"), shop.enqueue("m:f")]

    assert (shop_node.tick(), billing_node.tick()) == (theirs, ours)
    assert billing_node.running[ours[0]].task.launch.command == "echo billing"
    assert {job.queue for job in shop.list(app="billing")} == {"billing.default"}
    with pytest.raises(InputError, match="declared by the apps billing, shop"):
        cluster.new_client().enqueue("sync")
    assert shop.get(cluster.new_client(app="billing").enqueue("sync")).app == "billing"


def test_one_app_can_enqueue_and_wait_for_anothers_job(cluster):
    _, billing_node = service(cluster, "billing", 'jobs.charge = { entrypoint = "b:charge", retries = 9 }')
    shop, shop_node = service(cluster, "shop")
    charge = shop.enqueue("charge")
    ship = shop.enqueue("m:ship", after=charge)
    assert (shop.get(charge).retries, shop.get(charge).app) == (9, "billing")
    assert (shop_node.drain(), billing_node.drain(), shop_node.drain()) == ([], [charge], [ship])


def test_a_declared_job_in_a_shared_queue_is_left_to_its_own_app(cluster):
    declaration = 'jobs.sync = { command = "true", queue = "shared" }'
    billing, billing_node = service(cluster, "billing", declaration)
    _, shop_node = service(cluster, "shop", declaration)
    job = billing.enqueue("sync")
    assert (shop_node.tick(), billing_node.tick()) == ([], [job])


def test_a_job_that_a_node_cannot_load_stays_queued_with_no_attempt_used(cluster, client):
    lacking = cluster.node()
    job = client.enqueue("new:job", retries=0)
    lacking.tick()
    lacking.finish(job, "foreign", error="no module named 'new'")
    assert len(lacking.orders.newly_refused) == 1
    other = client.enqueue("m:f")
    assert (lacking.drain(), lacking.orders.newly_refused) == ([other], [])
    assert (cluster.state(job), client.get(job).attempt, client.attempts(job)) == ("queued", 0, [])

    assert cluster.node().drain() == [job]
    assert client.get(job).attempt == 1


def test_a_node_looks_again_every_five_seconds_for_what_it_lacked(cluster, client):
    node = cluster.node()
    job = client.enqueue("new:job")
    node.tick()
    node.finish(job, "foreign", error="no module named 'new'")
    for still_missing, claimed in [("no module named 'new'", []), (None, [job])]:
        cluster.advance("4s")
        assert (node.tick(), node.orders.probes) == ([], [])
        cluster.advance("1s")
        assert node.tick() == []
        node.report.probes = [(task, still_missing) for task in node.orders.probes]
        assert node.tick() == claimed


def test_a_node_takes_only_the_input_versions_that_it_knows(cluster):
    client = cluster.configure('jobs.charge = { entrypoint = "m:f", version = 3, upgrades = { 2 = "m:up" } }')
    ids = {version: client.enqueue("charge", input_version=version) for version in (1, 2, None, 4)}
    assert cluster.node().drain() == [ids[2], ids[None]]


def test_only_declared_leaves_ad_hoc_jobs_queued(cluster):
    early = cluster.client.enqueue("m:known")
    client = cluster.configure('only_declared = true\njobs.known.entrypoint = "m:known"')
    client.enqueue("m:unknown")
    client.enqueue(shell="true")
    declared = client.enqueue("known")
    assert cluster.node().drain() == [early, declared]
