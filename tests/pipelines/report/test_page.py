"""The report in headless Chromium."""

import pyarrow.parquet as pq
import pytest

from tests.support.browser import LAPTOP, PHONE, resize_viewport, start_chromium
from tests.support.cli import make_posts, run_cli
from tests.support.results import make_scored_post, write_scored_posts

MARKUP = "</script><img src=x onerror='document.title=1'><!-- &amp; $style ${script} \u2028"


class Page:
    def __init__(self, browser, file):
        self.browser, self.file = browser, file

    def open(self, *directories, size=LAPTOP):
        assert run_cli("report", *directories, "--output", self.file) == 0
        resize_viewport(self.browser, size)
        self.browser.get(self.file.as_uri())

    def get_texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.browser.execute_script(script, selector)

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def select_option(self, name, value):
        self.click(f"#{name} option[value='{value}']")

    def get_ids(self):
        return [text.removeprefix("id ") for text in self.get_texts(".meta > :last-child")]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def page(browser, tmp_path):
    """After each test, assert that the page logged no error, fetched nothing and shows no invalid number."""
    opened = Page(browser, tmp_path / "report.html")
    yield opened
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    page_text = "".join(opened.get_texts("header, main"))
    assert not any(word in page_text for word in ("NaN", "undefined", "null", "false", "Infinity"))


@pytest.fixture
def two_nights(tmp_path):
    def write_run(name, bad_count):
        rows = [make_scored_post(row, system="ab"[row % 2]) for row in range(400)]
        rows += [
            make_scored_post(f"cut {row}", 0.1 + row / 1000, "omission", system="b")
            for row in range(bad_count)
        ]
        rows += [
            make_scored_post("number", 0.8, "number_mismatch"),
            make_scored_post("german", 0.3, "omission", qe_pair="en-de"),
        ]
        return write_scored_posts(tmp_path / name, rows)

    return write_run("monday", 1), write_run("tuesday", 98)


def test_headline_reports_quality_drop(page, two_nights):
    page.open(*two_nights)
    assert page.get_texts("h1") == ["Quality fell for en-fr"]
    assert page.get_texts("#totals dd")[0] == "500"
    assert page.get_texts("#totals dd")[1].startswith("20.0%")
    assert len(page.get_texts("#trend circle")) == 2
    assert page.get_texts("#trend .fell") == ["tuesday: 20.0% of 500 posts"]
    assert page.get_texts("#scores .before")
    page.click("#alerts button")
    assert page.get_texts("#engines .row > :first-child") == ["en-fr, b"]


def test_filters_apply_to_totals_and_posts(page, two_nights):
    page.open(*two_nights)
    assert page.get_ids()[:4] == ["cut 0", "number", "german", "cut 1"]
    page.click("#more")
    assert len(page.get_ids()) == 40
    page.select_option("system", "a")
    assert (page.get_ids(), page.get_texts("#totals dd")[0]) == (["number", "german"], "202")
    page.select_option("flag", "omission")
    assert page.get_ids() == ["german"]
    page.select_option("pair", "en-fr")
    assert page.get_ids() == []
    page.click("#flags button")
    assert page.get_ids() == ["number"]
    page.select_option("system", "b")
    page.select_option("pair", "en-de")
    assert page.get_texts("#totals dd")[0] == "0"


def test_post_text_is_escaped_and_finding_is_highlighted(page, tmp_path):
    row = make_scored_post(
        MARKUP, 0.3, ("number_mismatch", 8, 12), source=MARKUP, target="😀😀 coût 22.6 €", system="<b>x</b>"
    )
    row["qe_findings"] = [(*row["qe_findings"][0][:-1], MARKUP)]
    page.open(write_scored_posts(tmp_path / "scores", [row]))
    assert page.get_texts(".side") == [MARKUP, "😀😀 coût 22.6 €"]
    assert page.get_texts("mark") == ["22.6"]
    assert page.get_texts("article li bdi") == [MARKUP]
    assert page.get_texts("#system option") == ["All", "<b>x</b>"]
    assert (page.get_texts("img"), len(page.get_texts("script"))) == ([], 2)


def test_page_fits_phone_viewport(page, two_nights, tmp_path):
    wide = [make_scored_post("x" * 300, 0.3, ("garbled_text", 5, 9), target="w" * 5000, system="s" * 64)] * 2
    page.open(
        *two_nights,
        write_scored_posts(tmp_path / "a_directory_with_a_very_long_name_indeed", wide),
        size=PHONE,
    )
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= PHONE[0]


@pytest.mark.parametrize(
    ("rows", "options", "headline"),
    [(0, [], "No posts were scored"), (30, ["--no-text"], "of 30 posts flagged")],
)
def test_page_renders_empty_run_and_run_without_text(page, tmp_path, rows, options, headline):
    pq.write_table(make_posts(30)[:rows], tmp_path / "posts.parquet")
    assert run_cli("score", tmp_path / "posts.parquet", "--output", tmp_path / "scores", *options) == 0
    page.open(tmp_path / "scores")
    assert headline in page.get_texts("h1")[0]
    assert (bool(page.get_ids()), page.get_texts(".side")) == (bool(rows), [])


def test_only_web_urls_become_links(page, tmp_path):
    urls = [
        "https://forum.example/t/1?a=1&b=2",
        "javascript:alert(1)",
        "data:text/html,x",
        "//forum.example",
        None,
    ]
    rows = [make_scored_post(index, 0.3, "omission", url=url) for index, url in enumerate(urls)]
    page.open(write_scored_posts(tmp_path / "scores", rows))
    assert page.browser.execute_script("return [...document.links].map((link) => link.href)") == urls[:1]


def test_identical_findings_are_listed_once_and_all_highlighted(page, tmp_path):
    row = make_scored_post(1, 0.3, ("addition", 0, 1), ("addition", 2, 3), target="a b c d e f")
    page.open(write_scored_posts(tmp_path / "scores", [row]))
    assert (page.get_texts("article li"), page.get_texts("mark")) == (
        ["additionwhy addition (2 times)"],
        ["a", "b"],
    )


def test_many_languages_are_reported_by_target_language(page, tmp_path):
    def write_run(name, bad_count):
        rows = [
            make_scored_post(
                row, *(0.3, "omission") * (target == "fr" and row < bad_count), qe_pair=f"{source}-{target}"
            )
            for source in ("es", "it", "ja", "ko", "nl", "pl", "pt")
            for target in ("de", "fr")
            for row in range(30)
        ]
        return write_scored_posts(tmp_path / name, [*rows, make_scored_post("only", qe_pair="en-cs")])

    page.open(write_run("monday", 1), write_run("tuesday", 12))
    assert page.get_texts("h1") == ["Quality fell for all pairs into fr"]
    assert page.get_texts("#languages .row")[0] == "fr40.0%210 posts"
    assert len(page.get_texts("#languages .tick")) == 3
    page.click("#engines .link")
    assert "en-cs, a" in page.get_texts("#engines .row > :first-child")
    page.click("#alerts button")
    assert page.get_texts("#totals dd")[0] == "210"
