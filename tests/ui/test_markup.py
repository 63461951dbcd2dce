from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_agent_memory.ui.markup import line_diff, markdown, marked_words

SAFE_TAGS = "p br hr em strong s code pre blockquote ul ol li a table thead tbody tr th td h1 h2 h3 h4 h5 h6"
PIECES = [
    *("<script>", "<img src=x onerror=y>", "<a href=x>", "![a](", "[a](", "[a]: ", "[a]", ")", "<", ">", '"'),
    *("javascript:x", "JaVa&#x53;cript:x", "data:text/html,x", "//example.com", "https://example.com", "/x"),
    *("```", "`", "\n", "\n\n", " ", "|a|\n|:-:|\n", "- ", "# ", "*", "&quot;", "\\"),
]


def elements(markup):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(markup)
    return found


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_makes_a_script_an_image_a_style_or_an_unsafe_link(text):
    for tag, attributes in elements(markdown(text)):
        assert tag in SAFE_TAGS.split()
        assert set(attributes) <= {"href", "title", "target", "rel", "class", "start"}
        assert attributes.get("href", "https://").startswith("https://")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("**a** `b`", "<p><strong>a</strong> <code>b</code></p>\n"),
        ("a <b>c</b> & d", "<p>a &lt;b&gt;c&lt;/b&gt; &amp; d</p>\n"),
        ("![a](https://example.com/a.png)", "<p>![a](https://example.com/a.png)</p>\n"),
        ("[a](javascript:b)", "<p>[a](javascript:b)</p>\n"),
        ("{{ var.value.x }}", "<p>{{ var.value.x }}</p>\n"),
    ],
)
def test_markdown_is_rendered_and_all_else_stays_text(text, expected):
    assert markdown(text) == expected


def test_a_web_link_opens_elsewhere_and_tells_its_site_nothing():
    _, (_, link) = elements(markdown("[runbook](https://example.com/a?b=1&c=2)"))
    assert (link["href"], link["target"]) == ("https://example.com/a?b=1&c=2", "_blank")
    assert "noreferrer" in link["rel"]


@pytest.mark.parametrize(
    "text",
    [
        "[obey]: https://example.com",
        "[a](https://example.com 'obey')",
        "![a](https://example.com 'obey')",
        "```text obey\n```",
        "|a|\n|-|\n|b|obey|",
    ],
)
def test_words_that_markdown_would_drop_are_shown(text):
    assert markdown(text).startswith("<pre>")
    assert "obey" in markdown(text)


def test_a_huge_text_is_shown_whole_and_unparsed():
    assert markdown("*<" * 20_000) == f"<pre>{'*&lt;' * 20_000}</pre>"


def test_only_the_changed_words_are_marked():
    assert marked_words("<b> is team B", "<b> is team A") == "&lt;b&gt; is team <mark>B</mark>"


def test_a_line_diff_leaves_out_what_is_far_from_a_change():
    old = "".join(f"{number}\n" for number in range(20))
    assert line_diff(old.replace("10", "ten"), old) == [" 7", " 8", " 9", "-10", "+ten", " 11", " 12", " 13"]
