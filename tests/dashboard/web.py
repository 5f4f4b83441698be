"""The dashboard as a script sees it, in the test's own process."""

import html
import re

from nexjob_cli.dashboard import create_app

TOKEN = "correct-horse"
PAGES = ("/", "/jobs", "/failures", "/schedules", "/queues", "/nodes")
AS_BROWSER = {"Accept": "text/html"}


def visitor(client, **settings):
    """One who has no token."""
    return create_app(client, **{"token": TOKEN, **settings}).test_client()


def operator(client, **settings):
    web = visitor(client, **settings)
    web.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
    return web


def words(web, url):
    """What a reader sees on the page."""
    response = web.get(url, headers=AS_BROWSER, follow_redirects=True)
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def listed(web, url):
    return [int(id) for id in re.findall(r'<tr id="job-(\d+)"', web.get(url, follow_redirects=True).text)]
