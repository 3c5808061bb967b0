"""PDF, SVG and PNG, as real programs draw them."""

import gzip
import io
import re
import subprocess
import sys
import zlib

import pikepdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from tests.compare.helpers import edits, sh
from verify.compare.formats import pdf, svg

DRAW = """
import os
from matplotlib.figure import Figure

for name, epoch, height in [("first", "1", 4), ("again", "999999999", 4), ("moved", "1", 4.1)]:
    os.environ["SOURCE_DATE_EPOCH"] = epoch
    figure = Figure((2, 2), 50)
    axes = figure.add_subplot(xticks=[1], yticks=[])
    axes.imshow([[1, 2], [3, 4]], extent=(0, 5, 0, 9))
    axes.plot([1, 2, 3], [1, height, 8], "o-")
    axes.scatter([1, 2, 3] * 5, range(15), s=range(15))
    axes.bar([4], [3], hatch="/")
    for suffix in ("svg", "pdf", "png"):
        figure.savefig(f"{name}.{suffix}", metadata={"Software": name} if suffix == "png" else None)
"""
SVG = (
    '<svg xmlns:xlink="x"><path id="{0}" d="M 1 2"/><path id="{1}" d="M 3 4"/>'
    '<use xlink:href="#{2}"/><text>{3}</text></svg>'
)
A, B, C = "m0123456789", "mabcdefabcd", "m5555555555"


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    subprocess.run([sys.executable, "-c", DRAW], cwd=folder, check=True)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("suffix", "place"), [("svg", "line "), ("pdf", "page 1 /Contents"), ("png", "in row ")]
)
def test_a_plot_drawn_twice_then_with_a_point_moved(judge, drawn, suffix, place):
    found = judge(f"a.{suffix}", drawn[f"first.{suffix}"], drawn[f"again.{suffix}"])
    assert (found.verdict, found.rule) == ("equal", suffix), found.detail
    found = judge(f"a.{suffix}", drawn[f"first.{suffix}"], drawn[f"moved.{suffix}"])
    assert found.verdict == "different" and place in found.detail


@pytest.mark.needs("Rscript")
def test_plots_from_r(judge, tmp_path):
    draw = "for (to in c('pdf', 'svg')) {{ get(to)(paste0('{}.', to)); plot(c(1, {}, 9)); dev.off() }}"
    script = [draw.format("first", 4), "Sys.sleep(1)", draw.format("again", 4), draw.format("moved", 4.1)]
    sh("Rscript -", tmp_path, "\n".join(script).encode())
    for suffix in ("pdf", "svg"):
        first, again, moved = (
            (tmp_path / f"{name}.{suffix}").read_bytes() for name in ("first", "again", "moved")
        )
        assert judge(f"a.{suffix}", first, again).verdict in ("equal", "identical")
        assert judge(f"a.{suffix}", first, moved).verdict == "different"


@pytest.mark.parametrize(
    ("now", "verdict"),
    [
        ((B, C, B, A), "equal"),
        ((A, B, B, A), "different"),
        ((A, A, A, A), "different"),
        ((B, C, B, B), "different"),
        (("sample-1", B, "sample-1", A), "different"),
    ],
)
def test_only_generated_ids_are_renumbered_and_consistently(judge, now, verdict):
    assert judge("a.svg", SVG.format(A, B, A, A), SVG.format(*now)).verdict == verdict


@pytest.mark.parametrize(
    "template",
    [
        '<svg><a href="#m012345678{}"/></svg>',
        "<svg><dc:date>{}</dc:date></svg>",
        '<!DOCTYPE svg SYSTEM "svg.dtd"><svg>&name{};</svg>',
        '<!DOCTYPE svg SYSTEM "svg.dtd"><svg x="&name{};"/>',
        '<svg><style>#m000000000{} {{}}</style><g id="m0000000001"/><g id="m0000000002"/></svg>',
    ],
)
def test_what_only_looks_like_a_stamp_in_svg(judge, template):
    assert judge("a.svg", template.format(1), template.format(2)).verdict == "different"


def test_svg_limits(judge, monkeypatch):
    laughs = '<!DOCTYPE svg [<!ENTITY a "ha"><!ENTITY b "&a;&a;">]><svg>&b;</svg>'
    assert "entities" in judge("a.svg", laughs, laughs + "\n").detail
    for depth, verdict in [(svg.DEEPEST_ELEMENT, "equal"), (svg.DEEPEST_ELEMENT + 1, "different")]:
        nested = "<svg>" * depth + "</svg>" * depth
        assert judge("a.svg", nested, nested + "\n").verdict == verdict
    monkeypatch.setattr(svg, "LONGEST_RECORD", 1000)
    for length, verdict in [(900, "equal"), (1500, "different")]:
        long = f'<svg d="{"1" * length}"/>'
        assert judge("a.svg", long, long + "\n").verdict == verdict


@given(data=st.data())
def test_no_changed_number_in_an_svg_passes(judge, drawn, data):
    was = drawn["first.svg"]
    start = was.index(b"</metadata>")
    at = data.draw(
        st.sampled_from([start + digit.start() for digit in re.finditer(rb"(?<=\d\.)\d", was[start:])])
    )
    assert judge("a.svg", was, was[:at] + bytes([was[at] ^ 1]) + was[at + 1 :]).verdict == "different"


@given(edits(SVG.format(A, B, A, "mean").encode()))
def test_a_damaged_svg_is_equal_only_with_other_spacing_or_ids(judge, damaged):
    def plain(data):
        return re.sub(rb'\s|id="[hmp][0-9a-f]{10}"', b"", data)

    was = SVG.format(A, B, A, "mean").encode()
    assert judge("a.svg", was, damaged).verdict == "different" or plain(damaged) == plain(was)


def png(pixels, level=6, note="", dpi=72):
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", note)
    image = Image.frombytes("L", (4, 4), pixels)
    image.save(file := io.BytesIO(), "png", compress_level=level, pnginfo=text, dpi=(dpi, dpi))
    return file.getvalue()


@given(st.binary(min_size=16, max_size=16), st.integers(0, 15), st.integers(1, 255))
def test_no_changed_pixel_passes(judge, pixels, at, flip):
    assert judge("a.png", png(pixels), png(pixels, 1, "later")).verdict == "equal"
    changed = pixels[:at] + bytes([pixels[at] ^ flip]) + pixels[at + 1 :]
    assert judge("a.png", png(pixels), png(changed)).detail.endswith(f"row {at // 4 + 1} of 4")


@given(edits(png(bytes(16))))
def test_no_damage_to_a_png_passes(judge, damaged):
    assert judge("a.png", png(bytes(16)), damaged).verdict == "different"


def test_the_resolution_of_a_png_is_content(judge):
    assert "pHYs" in judge("a.png", png(bytes(16)), png(bytes(16), dpi=300)).detail


def paper(content=b"0 0 m 10 10 l S", title="Figure", date="2020", packed=False):
    document = pikepdf.new()
    document.add_blank_page().Contents = document.make_stream(content)
    with document.open_metadata() as metadata:
        metadata["dc:title"], metadata["xmp:CreateDate"] = title, f"{date}-01-01T00:00:00"
    mode = pikepdf.ObjectStreamMode.generate if packed else pikepdf.ObjectStreamMode.disable
    document.save(file := io.BytesIO(), object_stream_mode=mode, min_version="1.5")
    return file.getvalue()


def test_pdf_dates_ids_and_layout_are_not_content(judge):
    assert judge("a.pdf", paper(), paper(date="2021", packed=True)).verdict == "equal"
    assert "Other" in judge("a.pdf", paper(), paper(title="Other")).detail


@given(edits(b"0 0 m 10 10 l S"))
def test_no_change_to_a_page_passes(judge, content):
    assert judge("a.pdf", paper(), paper(content)).verdict == "different"


@given(data=st.data())
def test_a_damaged_pdf_is_equal_only_if_qpdf_rewrites_it_the_same(judge, drawn, data):
    def rewritten(source, level=pikepdf.StreamDecodeLevel.generalized):
        with pikepdf.open(io.BytesIO(source)) as document:
            bare = pikepdf.new()
            bare.pages.extend(document.pages)
            bare.save(file := io.BytesIO(), static_id=True, compress_streams=False, stream_decode_level=level)
        return file.getvalue()

    was = drawn["first.pdf"]
    damaged = data.draw(edits(was))
    assert judge("a.pdf", was, damaged).verdict == "different" or rewritten(damaged) == rewritten(was)


def test_pdf_limits(judge, monkeypatch):
    usual = pikepdf.settings.get_qpdf_limits()
    with pikepdf.open(io.BytesIO(paper())) as document:
        document.pages[0].Contents.write(zlib.compress(bytes(80 << 20)), filter=pikepdf.Name.FlateDecode)
        document.save(file := io.BytesIO())
    bombs = [gzip.compress(file.getvalue(), mtime=time) for time in (1, 2)]
    assert "times its size" in judge("a.pdf.gz", *bombs).detail
    monkeypatch.setattr(pdf, "LARGEST_DOCUMENT", 50)
    assert judge("a.pdf", paper(packed=True), paper(date="2021", packed=True)).verdict == "different"
    assert pikepdf.settings.get_qpdf_limits() == usual


def test_without_the_pdf_extra(tmp_path):
    (tmp_path / "a.pdf").write_bytes(paper())
    (tmp_path / "b.pdf").write_bytes(paper(date="2021"))
    code = "import sys; sys.modules['pikepdf'] = None; "
    code += "from verify.compare import compare_files; print(compare_files(*sys.argv[1:]))"
    said = sh(f'{sys.executable} -c "{code}" a.pdf b.pdf', tmp_path).decode()
    assert "'different'" in said and "evidence-replay[pdf]" in said
