import html
import re

import pytest

from tests.api.memory import remember, texts

ASKED = {"subject": "Quillfeather", "kind": "text"}


@pytest.fixture
def person(api):
    remember(api("admin"), "Quillfeather signs <b>invoices</b>.")
    return api("admin")


def listed(admin, **asked):
    markup = admin.post("erase/find", **asked).json()["html"]
    assert "<b>invoices" not in markup
    return html.unescape(re.search(r'name="listed" value="([^"]*)"', markup)[1])


def test_the_places_are_listed_and_then_erased(ui, person):
    admin = ui("admin")
    assert "Erase a Text or a Key" in admin.read("erase")
    seen = listed(admin, **ASKED)
    assert texts(person) == ["Quillfeather signs <b>invoices</b>."]
    receipt = admin.do("erase/confirm", **ASKED, listed=seen)
    assert "Erased from 1 place." in receipt
    assert "Not Reached Git" in receipt
    assert "Quillfeather" not in receipt
    assert texts(person) == ["[erased] signs <b>invoices</b>."]


def test_a_text_that_was_retyped_after_the_listing_is_not_erased(ui, person):
    admin = ui("admin")
    response = admin.post("erase/confirm", subject="signs", kind="text", listed=listed(admin, **ASKED))
    assert "that is not what was listed" in response.text
    assert texts(person) == ["Quillfeather signs <b>invoices</b>."]


def test_only_an_admin_is_offered_it(ui, person):
    assert "/erase" in ui("admin").page("")
    operator = ui("op")
    assert "/erase" not in operator.page("")
    assert operator.get("erase").status_code == operator.post("erase/find", **ASKED).status_code == 403
