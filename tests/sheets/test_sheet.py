import csv
import datetime
import io
import pickle

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.errors import UsageError
from evidence.sheets.grid import LARGEST_SHEET
from evidence.sheets.sheet import read_sheet

COLUMNS = ["sample", "r1", "r2"]
CLEAN = "sample,r1,r2\nS1,a_1.fq,a_2.fq\n007,zoë.fq,\n"
TABLE = [line.split(",") for line in CLEAN.splitlines()]
ROWS = [{"sample": "S1", "r1": "a_1.fq", "r2": "a_2.fq"}, {"sample": "007", "r1": "zoë.fq", "r2": ""}]


def workbook(adjust=None, **worksheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in worksheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if adjust:
        adjust(book.worksheets[0])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def read(content, columns=COLUMNS, **options):
    return read_sheet(content.encode() if isinstance(content, str) else content, "s.csv", columns, **options)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Cohort 3\n\n" + CLEAN,
    "padded title": "Cohort 3,,\n,,\n" + CLEAN,
    "title that is a column name": "Sample\n" + CLEAN,
    "comment": "# by Ann, in May\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "heading": CLEAN.replace("sample", "Sample "),
    "commented heading": "#" + CLEAN,
    "spaces": CLEAN.replace(",", "\xa0, "),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "short row": CLEAN.rstrip(",\n"),
    "xlsx": workbook(samples=TABLE),
    "xlsx with a title and an empty tab": workbook(empty=[], samples=[["Cohort 3"], [], *TABLE]),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_rows(form):
    assert read(SAVED[form]) == ROWS
    assert [{column: row[column] for column in COLUMNS} for row in read(SAVED[form], None)] == ROWS


def test_columns_find_the_header_below_anything():
    assert read("[Header]\nDate,today\nBy;Ann;Bo;Cy\n[Data]\n" + CLEAN) == ROWS
    assert read(workbook(notes=[["by", "Ann"]], samples=TABLE)) == ROWS


def test_other_separators_inside_cells_stay_text():
    assert read("a;b\n1,5,6,7;2,5\n", None) == [{"a": "1,5,6,7", "b": "2,5"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\nS1 ,x,y\n", "rows 2 and 5, column 'sample': duplicate 'S1'"),
        (CLEAN + "\xe9,x,y\ne\u0301,x,y\n", "rows 4 and 5"),
        (CLEAN + ",x,y\n", "row 4, column 'sample': empty"),
        (CLEAN + "S3,x,y,z\n", "row 4, column D"),
        (CLEAN + 'S3,"x,y\nS4,x,y\n', "row 4: a quoted cell"),
        (CLEAN + "S3;x;y\n", "row 4 is one cell"),
        (CLEAN + CLEAN, "row 4 repeats the header"),
        (CLEAN + "#S3,x,y\n", "row 4 starts with '#S3'"),
        (CLEAN + "\nExported in May\n", "row 5 holds only"),
        (CLEAN + "Total,,2\n", "row 4 looks like a row of totals"),
        (CLEAN + "S3,#REF!,y\n", "row 4, column 'r1': a formula gave #REF!"),
        (CLEAN.replace("r2", "read2"), "row 1: no column 'r2'; this row has 'sample', 'r1' and 'read2'"),
        (CLEAN.replace("r2", "r2,Sample"), "columns A and D are both 'sample'"),
        (CLEAN.encode("cp1252"), "row 3: the text is not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        ("sample,r1,r2\n", "no rows below its header"),
        ("\n,,\n", "is empty"),
        (workbook(a=TABLE)[:-40], "cannot be read as xlsx"),
        (workbook(a=TABLE, b=TABLE), "several worksheets"),
        (workbook(a=[*TABLE, ["S3", '=A4&".fq"']]), "row 4, column B: a formula has no saved result"),
        (workbook(lambda sheet: sheet.cell(20_000, 600, "x"), a=TABLE), "more than 10,000,000 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_ambiguous_is_refused_with_its_place(content, message):
    with pytest.raises(UsageError, match=message):
        read(content)


def test_a_huge_file_is_refused():
    with pytest.raises(UsageError, match="larger than"):
        read(bytes(LARGEST_SHEET + 1))


def test_keys_may_be_several_columns_or_none():
    lanes = "sample,lane\nS1,1\nS1,2\n"
    assert len(read(lanes, None, key=["sample", "lane"])) == len(read(lanes, None, key=None)) == 2
    with pytest.raises(UsageError, match="rows 2 and 3"):
        read(lanes, None)


def test_a_worksheet_is_chosen_by_name():
    book = workbook(old=TABLE[:2], new=TABLE)
    assert read(book, worksheet="new") == ROWS
    with pytest.raises(UsageError, match="did you mean new"):
        read(book, worksheet="neww")


def test_workbook_cells_are_text_as_shown():
    def adjust(sheet):
        sheet["A2"].number_format = "000"
        sheet.merge_cells("C2:C3")

    rows = [["a", "b", "c"], [7, 0.1 + 0.2, True], [8.0, datetime.date(2024, 1, 31)]]
    assert read(workbook(adjust, only=rows), None) == [
        {"a": "007", "b": "0.3", "c": "TRUE"},
        {"a": "8", "b": "2024-01-31", "c": "TRUE"},
    ]


def test_a_row_names_its_columns_when_asked_for_another():
    row = pickle.loads(pickle.dumps(read(CLEAN)[1]))
    assert (row.get("R1"), row.get("r3", "none"), "Sample" in row) == ("zoë.fq", "none", True)
    with pytest.raises(UsageError, match="row 3: no column 'r3'\nFix: use one of sample, r1, r2"):
        row["r3"]


@given(st.lists(st.text('ab,;\t"\n é').map(str.strip), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_cell_survives_a_csv_writer(cells, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [("id", "x", "y"), *((n, c, 1) for n, c in enumerate(cells))]
    )
    for columns in (["id", "x"], None):
        assert [row["x"] for row in read(text.getvalue(), columns)] == cells
