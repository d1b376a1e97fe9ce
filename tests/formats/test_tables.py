import csv
import gzip
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import escape_cell, parse_tags, unescape_cell
from sidewise.formats.tables import read_table

KNOWN = {"name", "note"}
ROWS = [["007", "é"], ["NA", "null"], ["1.10", "x"]]
CSV = "name,note\n007,é\nNA,null\n1.10,x\n"
RECORDS = [{"name": name, "note": note} for name, note in ROWS]
SAVED = {
    "plain.csv": CSV.encode(),
    "excel.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "old-mac.csv": CSV.replace("\n", "\r").encode(),
    "european.csv": CSV.replace(",", ";").encode("cp1252"),
    "unicode.txt": CSV.replace(",", "\t").encode("utf-16"),
    "unmarked.csv": CSV.encode("utf-16-le"),
    "unmarked-big-endian.csv": CSV.encode("utf-16-be"),
    "wide.csv": CSV.encode("utf-32"),
    "declared.csv": ("sep=|\n" + CSV.replace(",", "|")).encode(),
    "titled.csv": ("Pilot results\n\n" + CSV + ",\n").encode(),
    "joined.csv": CSV.replace("NA", "name,note\nNA").encode(),
    "shouting.csv": CSV.replace("name,note", " NAME , Note").encode(),
    "list.json": json.dumps(RECORDS).replace('"1.10"', "1.10").encode(),
    "wrapped.json": json.dumps({"version": 1, "rows": RECORDS}, indent=1).encode(),
    "old-mac.jsonl": "\r".join(map(json.dumps, RECORDS)).encode(),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, known=KNOWN)

    return read


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    frame = read(SAVED[name], name).frame
    assert (list(frame), frame.to_numpy().tolist()) == (["name", "note"], ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("last", ["ÀÉÎ", "“naïve” €5", "\x1b[31mé\x07\x08", '<meta charset="cp1252">é'])
@pytest.mark.parametrize("above", [0, 30_000])
def test_one_accented_cell_decides_the_encoding(read, encoding, last, above):
    text = "name,note\n" + "plain,text\n" * above + f"x,{last}\n"
    assert read(text.encode(encoding)).frame["note"].iloc[-1] == last


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Data")
    for row in (["Title"], ["name", "note"], [7, "é"], ROWS[1], [1.1, "x"]):
        sheet.append(row)
    sheet["A3"].number_format, sheet["A5"].number_format = "000", "0.00"
    workbook.save(tmp_path / "t.xlsx")
    frame = read_table(tmp_path / "t.xlsx", known=KNOWN).frame
    assert (frame.to_numpy().tolist(), list(frame.index)) == (ROWS, [3, 4, 5])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("last", ["", '"q",r', ",", "name,note"])
def test_large_files_follow_the_same_rules(read, ending, last):
    frame = read(ending.join(["name,note", *map(",".join, ROWS * 2000), last])).frame
    assert frame.to_numpy().tolist() == ROWS * 2000 + [["q", "r"]] * ("q" in last)
    assert frame.index[5999] == 6001


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (" \n", "t.csv", "t.csv: the file is empty"),
        ("name,note\na,b\nc,d,e\n", "t.csv", "t.csv, row 3: it has 3 cells"),
        ('name,note\na,b\nc,"d\ne,f\n', "t.csv", "t.csv, row 3: a quote"),
        ("name,note,Name\na,b,c\n", "t.csv", "t.csv, row 1: two columns are called"),
        (CSV.encode() + "€".encode()[:2], "t.csv", "t.csv: its text is damaged"),
        ("name,note\na,\0\n", "t.csv", "t.csv: this is not a text file"),
        ('name,note\na,"b"c\n', "t.csv", "t.csv, row 2: a quote"),
        ('{"name": 1}\n{"name": }\n', "t.jsonl", "t.jsonl, row 2: not valid JSON"),
        ('[{"name": 1}, 2]', "t.json", "t.json, row 2: each row must be a JSON object"),
        ("[" * 200 + "]" * 200, "t.json", "nested more than 100"),
        (gzip.compress(CSV.encode(), mtime=0), "t.csv", "gzip"),
        (b"PK\x03\x04broken", "t.xlsx", "damaged"),
    ],
)
def test_errors_name_the_file_the_row_and_the_cause(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@given(
    st.lists(st.lists(st.text('a ,"\n\ré', max_size=4), max_size=2), max_size=30),
    st.sampled_from(["\r\n", "\n"]),
)
def test_cells_and_row_numbers_are_those_that_the_csv_module_wrote(tmp_path_factory, rows, ending):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        quoting = csv.QUOTE_ALL if ending == "\n" else csv.QUOTE_MINIMAL
        csv.writer(file, lineterminator=ending, quoting=quoting).writerows([["name", "note"], *rows])
    frame = read_table(path, known=KNOWN).frame
    filled = {number: [*row, ""][:2] for number, row in enumerate(rows, start=2) if "".join(row).strip()}
    assert dict(zip(frame.index, frame.to_numpy().tolist(), strict=True)) == filled


def test_a_surveys_extra_header_rows_are_skipped(read):
    ids = '"{""ImportId"":""name""}","{""ImportId"":""QID1""}"'
    frame = read(f"name,note\nYour name,What do you think?\n{ids}\na,b\n").frame
    assert (frame.to_numpy().tolist(), list(frame.index)) == ([["a", "b"]], [4])


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path / "absent.csv", known=KNOWN)


@pytest.mark.parametrize("name", ["plain.csv", "list.json"])
@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("MAX_TABLE_BYTES", 10, "larger than"),
        ("MAX_ROWS", 2, "more than 2 rows"),
        ("MAX_COLUMNS", 1, "more than 1 columns"),
        ("MAX_CELLS", 5, "more than 5 cells"),
        ("MAX_CELL_CHARACTERS", 3, "more than 3 characters"),
    ],
)
def test_limits_are_enforced(read, monkeypatch, name, limit, value, words):
    with monkeypatch.context() as patch, pytest.raises(InputError, match=words):
        patch.setattr(limits, limit, value)
        read(SAVED[name], name)


def test_guesses_and_short_rows_are_reported(read):
    assert "Windows-1252" in read(SAVED["european.csv"]).warnings[0]
    assert "row 3: has fewer cells" in read("name,note\na,b\nc\n").warnings[0]


@given(st.text("'=+-@ \ta", max_size=5))
def test_escaping_a_formula_can_be_undone(text):
    assert unescape_cell(escape_cell(text)) == text
    assert not escape_cell(text).startswith(tuple("=+-@\t"))


@pytest.mark.parametrize("cell", ["a;b", "a, b", "a|b", '["a", "b"]', "['a', 'b']", ["a", "b", "a"]])
def test_tags_are_read_in_any_common_spelling(cell):
    assert parse_tags(cell) == ("a", "b")
