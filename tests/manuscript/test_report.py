"""The report: as bytes, inside bundles, and in a real browser."""

import json
from base64 import b64decode, b64encode
from io import BytesIO
from itertools import combinations

import pikepdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selenium.webdriver import Keys

from bundle.export import export_bundle
from bundle.report import picture, previews
from bundle.report.writing import write_report
from evidence.errors import UsageError
from tests.manuscript import browser
from tests.manuscript.studies import damage
from tests.support import Project, wait_until
from verify.verification import verify

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!--"
LABEL = "<b>&'\" #%+"

PIPELINE = f'''
import os

MARKUP = {MARKUP!r}


@ev.step(stochastic=True, seed="seed")
def say(text: str, seed: int) -> Table:
    return ev.sh(r"echo {{text}} >&2; printf 'name\\tvalue\\n%s\\t1\\n' {{text}} > {{out}}")


@ev.step()
def draw(table: Table) -> Figure:
    with open("figure.svg", "w") as svg:
        print('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 40 10">', file=svg)
        print("<script>document.title='ran'</script><image href='beside.png'/>", file=svg)
        print(f"<text y='9'>{{os.urandom(4).hex()}}</text></svg>", file=svg)
    return Figure("figure.svg")


@ev.pipeline
def main(text: str = MARKUP):
    """{MARKUP}"""
    with ev.label({LABEL!r}):
        table = say(text, 7)
    with ev.label("plain"):
        other = say("plain", 8)
    return {{"<i>.tsv": table, "other.tsv": other, "figure.svg": draw(table)}}
'''


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("report") / "project")
    project.pipeline(PIPELINE)
    project.run()
    project.cli("report")
    return project


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with browser.start(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        driver.get("about:blank")
        for log in ("performance", "browser"):
            driver.get_log(log)
        driver.get(path.as_uri())

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def shows(self, node_id):
        heading = "return document.querySelector('#detail h3').firstChild.data"
        wait_until(lambda: self.driver.execute_script(heading) == node_id)
        return self.one("#detail").text

    def requests(self):
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        sent = (event["params"] for event in events if event["method"] == "Network.requestWillBeSent")
        return [each["request"]["url"] for each in sent if each["documentURL"].startswith(("file:", "data:"))]


in_chromium = pytest.mark.needs("chromium", "chromedriver")


@in_chromium
def test_selecting_a_node_shows_its_evidence_and_nothing_runs_or_leaves(chromium, awkward):
    page = Page(chromium, awkward.root / "report.html")
    page.one("figure.image figcaption a").click()
    assert "def draw(table: Table)" in page.shows("draw")
    page.one("#detail td a").click()
    detail = page.shows(f"say.{LABEL}")
    assert "Seed\n7" in detail
    assert (
        page.one("#detail .log").text
        == page.one(".data td").text[:-1] + MARKUP[previews.LONGEST_CELL :]
        == MARKUP
    )
    assert page.one("h1").text == MARKUP
    assert [image.get_property("naturalHeight") for image in page.all("img")] == [200]
    assert chromium.title != "ran"
    assert [url for url in page.requests() if not url.startswith("data:")] == [
        (awkward.root / "report.html").as_uri()
    ]
    assert chromium.get_log("browser") == []

    chromium.get(page.one("img").get_attribute("src"))
    assert page.all("script") == []


@in_chromium
def test_the_policy_stops_a_script_that_got_into_the_page(chromium, awkward, tmp_path):
    edited = awkward.read("report.html").replace("<main>", "<main><script>document.title='ran'</script>")
    (tmp_path / "edited.html").write_text(edited)
    Page(chromium, tmp_path / "edited.html")
    assert chromium.title != "ran"
    assert "Content Security Policy" in chromium.get_log("browser")[0]["message"]


@in_chromium
def test_the_keyboard_reaches_every_node(chromium, awkward):
    page = Page(chromium, awkward.root / "report.html")
    for _ in range(30):
        chromium.switch_to.active_element.send_keys(Keys.TAB)
        if chromium.switch_to.active_element.accessible_name.startswith("say \N{MULTIPLICATION SIGN}2"):
            break
    chromium.switch_to.active_element.send_keys(Keys.ENTER)
    wait_until(lambda: chromium.switch_to.active_element == page.one("#list"))
    chromium.switch_to.active_element.send_keys(Keys.ARROW_DOWN)
    assert "Seed\n8" in page.shows("say.plain")
    page.one("#search").clear()
    page.one("#search").send_keys("DRA")
    page.shows("draw")
    assert page.one("#count").text == "1 of 3 nodes"


@in_chromium
def test_print_has_every_node(chromium, awkward):
    page = Page(chromium, awkward.root / "report.html")
    chromium.execute_script(
        "addEventListener('beforeprint', () => window.printed = byId('printed').children.length)"
    )
    with pikepdf.open(BytesIO(b64decode(chromium.print_page()))) as printed:
        assert len(printed.pages) > 1
    assert chromium.execute_script("return printed") == 1 + 3  # a note, and the nodes
    assert page.all("#printed .node") == []


@in_chromium
def test_ten_thousand_nodes_put_only_a_few_in_the_page(chromium, awkward, tmp_path):
    html = awkward.read("report.html")
    start = html.index('{"nodes":[') + len('{"nodes":[')
    many = "".join(f'{{"id":"say.s{n}","step":"say","status":"ran"}},' for n in range(10_000))
    (tmp_path / "many.html").write_text(html[:start] + many + html[start:])
    page = Page(chromium, tmp_path / "many.html")
    assert len(page.all("option")) == 500
    page.one("#search").send_keys("s9999")
    page.shows("say.s9999")
    page.one("figure.image figcaption a").send_keys(Keys.ENTER)
    page.shows("draw")
    assert page.one("#list").get_property("value") == "draw"


@in_chromium
def test_a_replay_puts_differing_figures_side_by_side(chromium, awkward, tmp_path):
    awkward.cli("replay", "--report", tmp_path / "replay.html", code=1)
    page = Page(chromium, tmp_path / "replay.html")
    recorded, replayed = page.all("#replay .pair img")
    assert recorded.location["y"] == replayed.location["y"]
    assert (
        page.one("#results img").get_attribute("src")
        == recorded.get_attribute("src")
        != replayed.get_attribute("src")
    )
    assert page.one(".summary a.tag").text == "diverged"
    assert "different" in page.shows("draw")
    assert "did not reproduce the outputs of `draw`" in awkward.cli("methods").stdout
    awkward.cli("report", "-o", tmp_path / "later.html")
    assert Page(chromium, tmp_path / "later.html").one(".summary a.tag").text == "diverged"


def test_a_replay_of_damaged_evidence_has_no_page(own):
    damage(own, (own.root / "results/clean.tsv").read_bytes())
    done = own.cli("replay", "--report", "page.html", code=3)
    assert ("incomplete-evidence" in done.stdout, "was not written" in done.stderr) == (True, True)
    assert not (own.root / "page.html").exists()


def exported(study, folder, **options):
    export_bundle(None, str(folder), store=str(study.store), **options)
    assert verify(str(folder)).ok
    return (folder / "report.html").read_bytes() if (folder / "report.html").exists() else None


def test_a_bundles_report_shows_only_what_the_bundle_carries(study, tmp_path):
    figure, cell = b64encode((study.root / "results/interval.png").read_bytes()), b"<td>b</td>"
    code = b"def interval("
    full = exported(study, tmp_path / "full")
    assert all(part in full for part in (figure, cell, code))
    assert exported(study, tmp_path / "again") == full
    assert str(study.root).encode() not in full
    assert not any(
        part in exported(study, tmp_path / "m", mode="manifest-only", force=True)
        for part in (figure, cell, code)
    )
    omitted = exported(study, tmp_path / "omitted", omit=["interval"])
    assert (figure in omitted, cell in omitted) == (False, True)
    private = exported(study, tmp_path / "private", by_reference=["clean.tsv", "pipeline.py"])
    assert (figure in private, cell in private, code in private) == (True, False, False)
    assert exported(study, tmp_path / "bare", mode="without-artifacts") is None


def test_every_mode_and_a_failed_run_have_a_page(own):
    for mode in ("manifest-only", "without-artifacts"):
        bundle = export_bundle(None, str(own.root / f"{mode}.zip"), mode=mode, store=str(own.store))
        assert write_report(bundle.path, str(own.root / "page.html")).verdict != "intact, not re-run"
    own.edit("pipeline.py", "sort {raw}", "echo out of cheese >&2; false {raw}")
    own.run(code=1)
    write_report(None, str(own.root / "page.html"), store=str(own.store))
    assert all(
        text in own.read("page.html") for text in ("did not succeed", "box failed", r"out of cheese\n")
    )


def test_only_a_report_is_overwritten_and_no_bundle_is_spoilt(own):
    own.write("mine.html", "<p>mine")
    exported(own, own.root / "bundle")
    for name, cause in {
        "mine.html": "not a report",
        "pipeline.py": "ends in .html",
        "bundle/report.html": "in a bundle",
    }.items():
        with pytest.raises(UsageError, match=cause):
            write_report(None, str(own.root / name), store=str(own.store))
    assert own.read("mine.html") == "<p>mine"


def test_a_pdf_figure_is_drawn_but_a_bundle_only_offers_it(project, tmp_path, monkeypatch):
    with pikepdf.new() as pdf:
        pdf.add_blank_page()
        pdf.add_blank_page()
        pdf.save(project.root / "good.pdf")
    project.write("torn.pdf", "%PDF-1.4 and no more")
    project.pipeline("""
        @ev.step(out="figure.pdf")
        def copy(file: File) -> Figure:
            return ev.sh("cp {file} {out}")

        @ev.pipeline
        def main():
            return {name: copy(File(name)) for name in ("good.pdf", "torn.pdf")}
        """)
    project.run()
    write_report(None, str(tmp_path / "page.html"), store=str(project.store))
    html = (tmp_path / "page.html").read_text()
    assert (html.count("data:image/png"), html.count(" download=")) == (1, 1)
    assert "The first of 2 pages." in html
    assert exported(project, tmp_path / "bundle").count(b" download=") == 2
    # The limit is on what the page carries, and the drawing is larger than its PDF.
    monkeypatch.setattr(previews, "LARGEST_FIGURE", (project.root / "good.pdf").stat().st_size)
    write_report(None, str(tmp_path / "page.html"), store=str(project.store))
    assert (tmp_path / "page.html").read_text().count(" download=") == 2


def test_a_figure_past_the_limit_is_listed_instead(study, tmp_path, monkeypatch):
    monkeypatch.setattr(previews, "LARGEST_FIGURE", 10)
    write_report(None, str(tmp_path / "page.html"), store=str(study.store))
    html = (tmp_path / "page.html").read_text()
    assert "data:image/png" not in html
    assert "<td>results/interval.png</td>" in html


@given(
    st.lists(
        st.tuples(st.text("ab", max_size=40), st.sets(st.integers(0, 11), max_size=4)),
        min_size=12,
        max_size=12,
    )
)
def test_boxes_never_overlap_even_where_steps_form_a_loop(steps):
    drawn = picture.draw(
        [picture.Box(title, "", "step", title, False, sorted(after)) for title, after in steps]
    )
    assert all(box.x >= 0 and box.x + box.width <= drawn.width for box in drawn.boxes)
    for a, b in combinations(drawn.boxes, 2):
        assert a.y != b.y or a.x + a.width <= b.x or b.x + b.width <= a.x
    assert len(drawn.arrows) == sum(len(after - {at}) for at, (_, after) in enumerate(steps))
