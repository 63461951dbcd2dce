"""Users of the pages: one that sends what our script sends, and one with a real browser."""

import html
import re
from urllib.parse import urlencode, urlsplit

from starlette.testclient import TestClient

PAGES = "/pluginsv2/agent-memory/"
API = "/api/v1/settings/agent/memory"
_MARK_WHEN_READY = "addEventListener('DOMContentLoaded', () => document.documentElement.dataset.ready = '')"


class Client:
    def __init__(self, app, token):
        self.http = TestClient(app, cookies={"_token": token} if token else None, follow_redirects=False)

    def get(self, path, /, **query):
        return self.http.get(PAGES + path, params=query, headers={"Accept": "text/html"})

    def page(self, path, /, **query):
        response = self.get(path, **query)
        assert response.status_code == 200, response.text
        return response.text

    def read(self, path, /, **query):
        """The page's words."""
        return words(self.page(path, **query))

    def post(self, path, query=None, /, *, files=(), headers=None, **fields):
        """As a browser sends a form: in parts, with CRLF."""
        parts = [
            (name, (None, str(value).replace("\n", "\r\n")))
            for name, values in fields.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        parts += [("files", file) for file in files]
        headers = {"X-Agent-Memory": "1", "Sec-Fetch-Site": "same-origin"} if headers is None else headers
        return self.http.post(PAGES + path, params=query, files=parts or None, headers=headers)

    def do(self, path, query=None, /, **fields):
        """What the user is told, after a change that must succeed."""
        response = self.post(path, query, **fields)
        assert response.status_code == 200, response.text
        return response.json().get("message") or words(response.json()["html"])


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", re.sub("</?mark>", "", markup))).split())


class Visitor:
    """Signed in through Airflow's own login page."""

    def __init__(self, browser, airflow, user):
        self.airflow, self.user, self.faults = airflow, user, []
        self.page = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
        self.page.set_default_timeout(60_000)
        # A page is shown before its scripts have run, and a test is quick enough to use it in between.
        self.page.add_init_script(_MARK_WHEN_READY)
        self.document = self.page.frame_locator("iframe")
        self.page.on("request", lambda one: self._note(self._is_foreign(one.url), one.url))
        self.page.on("pageerror", lambda error: self._note(PAGES in (error.stack or ""), error.stack))
        self.page.on("console", lambda line: self._note("Content Security Policy" in line.text, line.text))
        self.page.on(
            "response", lambda one: self._note(PAGES in one.url and one.status in (404, 500), one.url)
        )
        self.page.goto(f"{airflow.url}/api/v2/auth/login")
        self.sign_in()

    def sign_in(self):
        self.page.locator("[name=username]").fill(self.user)
        self.page.locator("[name=password]").fill(self.airflow.password)
        self.page.keyboard.press("Enter")
        self.page.get_by_test_id("nav-sidebar").wait_for()

    def go(self, path):
        self.page.goto(self.airflow.url + path)

    def open(self, path, /, **query):
        """One of our pages, under Admin."""
        self.go(f"/plugin/agent-memory{self.airflow.base_path}{PAGES}{path}?{urlencode(query)}")

    def open_alone(self, path, /, **query):
        """One of our pages, with no Airflow around it."""
        self.document = self.page
        self.go(f"{PAGES}{path}?{urlencode(query)}")

    def button(self, name):
        return self.frame.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.frame.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.frame.get_by_label(label, exact=True).filter(visible=True)

    @property
    def main(self):
        return self.frame.locator("main")

    @property
    def toast(self):
        return self.frame.get_by_role("status")

    @property
    def frame(self):
        """Our page, inside Airflow's or alone, once its scripts have run."""
        return self.document.locator("html[data-ready]")

    def _note(self, is_fault, what):
        if is_fault:
            self.faults.append(what)

    def _is_foreign(self, url):
        """Of another host, or the image that the tests' notes name."""
        return url.startswith("http") and (urlsplit(url).port != self.airflow.port or "pixel.png" in url)
