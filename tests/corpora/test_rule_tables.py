"""Name lists and rules, as people save them."""

import unicodedata

import pandas as pd
import pytest
from openpyxl import Workbook

from kattn_core import InputError
from kattn_core.corpora.rule_tables import as_rows, read_rules
from kattn_core.figures.tables import to_csv
from kattn_core.text.mending import Rule

NAMES = (Rule("text", "한빛 은행", "OG"), Rule("text", "이유", "O"))


def read(tmp_path, data, name="rules.csv"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_rules(str(tmp_path / name))


@pytest.mark.parametrize(
    "data",
    [
        "text,type\n한빛 은행,OG\n이유,O\n",
        "\ufeffType,Text,Shape,Regex\r\nOG,한빛 은행,,\r\no,이유,,\r\n,,,\r\n",
        "이름,유형,비고\r\n한빛 은행 ,OG,거래처\r\n이유,O,\r\n".encode("cp949"),
        "name\tlabel\n한빛 은행\tOG\n이유\tO\n".encode("utf-16"),
        "sep=;\nname;type\n한빛 은행;OG\n이유;O\n",
        'name, type\n"한빛 은행", OG\n이유, O',
        "거래처 목록,,\n,,\n번호,명칭,분류\n1,한빛 은행,OG\n2,이유,O\n",
        unicodedata.normalize("NFD", "이름,종류\n한빛 은행\u200b,OG\n이유,O\n"),
    ],
)
def test_a_name_list_reads_alike_however_it_was_saved(tmp_path, data):
    assert read(tmp_path, data).listed == NAMES


def test_every_sheet_with_rules_is_read_and_what_is_left_out_is_said(tmp_path):
    book = Workbook()
    book.active.append(["작성 방법"])
    for title, rows in {"기관": [["한빛 은행", "OG"], ["숨김", "OG"]], "그 밖": [["이유", "O"], [112, "OG"]]}.items():
        sheet = book.create_sheet(title)
        for row in [["이름", "유형"], *rows]:
            sheet.append(row)
    book["기관"].row_dimensions[3].hidden = True
    book.save(tmp_path / "names.xlsx")
    rules = read_rules(str(tmp_path / "names.xlsx"))
    assert rules.listed == (*NAMES, Rule("text", "112", "OG"))
    said = " ".join(map(str, rules.notes))
    assert "3 rules from names.xlsx" in said and "1 hidden row" in said and "'Sheet'" in said


def test_downloaded_rules_read_back_and_run_as_no_formula(tmp_path):
    rules = (Rule("shape", "-3.", "O"), Rule("regex", r'\d{1,2}["|;]\w', "QT"), Rule("text", "=SUM", "OG"), *NAMES)
    table = to_csv(pd.DataFrame(as_rows(rules)))
    assert b"\n=" not in table and read(tmp_path, table).listed == rules


def test_downloaded_figures_are_no_numbers_or_dates_to_a_spreadsheet(tmp_path):
    rules = tuple(Rule("shape", text, "O") for text in ("1.", "2019. 11. 29.", "1,000", "'90년대", "3월"))
    rows = as_rows(rules)
    assert [row["shape"] for row in rows] == ["'1.", "'2019. 11. 29.", "'1,000", "'90년대", "3월"]
    assert read(tmp_path, to_csv(pd.DataFrame(rows))).listed == rules


@pytest.mark.parametrize(
    "data, said",
    [
        ("한빛 은행,OG\n이유,O\n", "need a column named type"),
        ("name\n한빛 은행\n", "need a column named type"),
        ("text,type\n", "no rule"),
        ("", "no rule"),
        ("text,type\n부산,LC\n서울,\n", r"line 3.*서울.*Give a type"),
        ("text,shape,type\n부산,3월,LC\n", r"line 2.*exactly one"),
        ("regex,type\n(부산,LC\n", r"\(부산 can't be used"),
        ("regex,type\n((a{1000}){1000}){1000},LC\n", "repeats too much"),
        ("regex,type\n" + "(" * 40 + "a" + ")+" * 40 + ",LC\n", "repeats too much"),
        ("regex,type\n" + "a{90000},LC\n" * 1000, "too many"),
        (b"\xd0\xcf\x11\xe0", "old Excel"),
        (b"PK\x03\x04", "no sound gzip, zip or xlsx"),
    ],
)
def test_a_bad_table_is_refused_with_its_place_and_the_remedy(tmp_path, data, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv"):
        read_rules(str(tmp_path / "gone.csv"))
