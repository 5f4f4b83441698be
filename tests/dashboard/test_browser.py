"""A real browser, a real dashboard and a real daemon."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.web import PAGES, TOKEN
from tests.support.ports import LOOPBACK, free_port

MARKUP = "<img src=x onerror=alert(1)>"
JOBS = """
    import pathlib, time

    def wait_for(name):
        while not pathlib.Path(name).exists():
            time.sleep(0.02)

    def slow(ctx):
        print("\\x1b[32mfirst\\x1b[0m <b>line</b>", flush=True)
        ctx.progress(25, "a quarter")
        wait_for("go-on")
        print("second line", flush=True)
        ctx.progress(75, "nearly")
        wait_for("finish")
        return {"rows": 7}

    def flaky(input):
        if not pathlib.Path("mended").exists():
            raise ValueError(input)
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("THE DASHBOARD IS NOT TESTED IN A BROWSER: install one with `apt-get install chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """Fails the test if anything reaches the console as an error, as a breach of the content policy does.

    Ask for it after the project, so that it stops refreshing before its server goes.
    """
    errors = []

    def note(message):
        if message.type == "error" and "status of 401" not in message.text:  # the sign-in page's own status
            errors.append(message.text)

    with browser.new_context() as context:
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        page.close()
    assert errors == []


def serve(project, **env):
    return project.start("dashboard", "--port", 0, env=env).wait_for_log(r"ready at (\S+)")[1]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_operator_watches_and_mends_jobs(project, page):
    project.write("work.py", JOBS)
    project.write("jobs.toml", '[jobs.backup]\ncommand = "echo saved"\ncron = "0 0 29 2 *"')
    client = project.client
    slow = client.enqueue("work:slow", tags=["tenant:acme"])
    flaky = client.enqueue("work:flaky", MARKUP, tags=[MARKUP], retries=0)
    project.daemon(ready=False)
    url = serve(project, NEXJOB_DASHBOARD_TOKEN=TOKEN)

    page.goto(f"{url}/jobs")
    page.get_by_label("Token").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not the token")
    page.get_by_label("Token").fill(TOKEN)
    press(page, "Sign in")
    expect(page.locator("tbody tr")).to_have_count(2)

    page.get_by_role("textbox", name="Tag").fill("tenant:acme")
    press(page, "Filter")
    expect(page).to_have_url(f"{url}/jobs?tag=tenant:acme")
    expect(page.locator("tbody tr")).to_have_count(1)

    page.get_by_role("link", name="work:slow").click()
    output, progress = page.locator(".output"), page.locator("#progress")
    expect(output).to_have_text("first <b>line</b>")
    expect(progress).to_contain_text("25% a quarter")
    project.write("go-on", "")
    expect(progress).to_contain_text("75% nearly")
    expect(output).to_have_text("first <b>line</b> second line")
    project.write("finish", "")
    expect(page.locator("#result")).to_contain_text('"rows": 7')
    expect(page).to_have_title(f"work:slow {slow}, succeeded · nexjob")

    page.get_by_role("link", name="Failures").click()
    expect(page.locator(".error")).to_have_text(f"ValueError: {MARKUP}")
    page.get_by_role("link", name="work:flaky").click()
    expect(output).to_contain_text(f"ValueError: {MARKUP}")
    expect(page.locator("main img")).to_have_count(0)
    project.write("mended", "")
    press(page, "Requeue")
    expect(page.locator("#standing")).to_contain_text("succeeded")
    assert client.get(int(page.url.rpartition("/")[2])).requeued_from == flaky

    page.get_by_role("link", name="Queues").click()
    press(page, "Pause default")
    expect(page.locator("#queue-default")).to_contain_text("paused")
    assert client.queues(["default"])[0].paused

    page.get_by_role("link", name="Schedules").click()
    press(page, "Trigger backup")
    press(page, "Yes, trigger")
    page.get_by_role("link", name="Watch it").click()
    expect(page.locator("#reason")).to_contain_text("paused")
    client.resume_queue("default")
    expect(output).to_have_text("saved")


def test_a_page_refreshes_without_losing_scroll_typing_or_selection(sqlite_project, page):
    client = sqlite_project.client
    jobs = [client.enqueue("work:later", delay="1h") for _ in range(30)]
    page.goto(serve(sqlite_project))
    assert "token" not in page.url
    page.get_by_role("link", name="Jobs", exact=True).click()

    page.get_by_role("textbox", name="Name").fill("half typed")
    page.locator(f"#job-{jobs[10]} .name").select_text()
    page.evaluate("scrollTo(0, 600)")
    place = page.locator(f"#job-{jobs[20]}").bounding_box()
    client.enqueue("work:newcomer")
    expect(page.locator("tbody tr")).to_have_count(31)
    assert page.locator(f"#job-{jobs[20]}").bounding_box()["y"] == pytest.approx(place["y"], abs=2)
    assert page.evaluate("getSelection().toString()") == "work:later"
    expect(page.get_by_role("textbox", name="Name")).to_have_value("half typed")

    page.locator(f"#job-{jobs[20]} .name").focus()
    for key in "xjx":
        page.keyboard.press(key)
    expect(page.locator("#live")).to_have_text("Paused")
    press(page, "Cancel")
    press(page, "Go back")
    press(page, "Cancel")
    expect(page.get_by_role("dialog")).to_contain_text("Cancel 2 jobs?")
    press(page, "Yes, cancel")
    expect(page.locator("tbody .cancelled")).to_have_count(2)
    assert client.ids(state="cancelled") == jobs[19:21]

    page.set_viewport_size({"width": 360, "height": 700})
    url = page.url.removesuffix("/jobs")
    for path in (*PAGES, f"/jobs/{client.enqueue(shell='x' * 400, tags=['y' * 200], after=jobs)}", "/jobs"):
        page.goto(url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_a_form_on_another_port_cannot_act_for_a_signed_in_browser(browser, sqlite_project):
    job = sqlite_project.client.enqueue("work:later")
    neighbour = f"http://{LOOPBACK}:{free_port()}/"  # the same site, so the cookie is sent along
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(serve(sqlite_project))
        action = f"{page.url}jobs/cancel"
        form = f'<form method="post" action="{action}"><button name="id" value="{job}">Go</button></form>'
        page.route(neighbour, lambda route: route.fulfill(body=form, content_type="text/html"))
        page.goto(neighbour)
        with page.expect_response(action) as answer:
            press(page, "Go")
        assert (answer.value.status, "cookie" in answer.value.request.all_headers()) == (403, True)
    assert sqlite_project.client.get(job).state == "queued"
