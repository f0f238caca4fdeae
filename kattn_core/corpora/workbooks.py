"""Excel workbooks (xlsx)."""

import io
import warnings
import zipfile

from kattn_core.corpora import conll, klue, limits, token_rows, trees
from kattn_core.corpora.reading import Reading, listed, shown
from kattn_core.corpora.records import read_records
from kattn_core.corpora.tables import Row, as_records, named_header
from kattn_core.errors import InputError, first_line


def read(data: bytes, reading: Reading) -> None:
    try:
        sheets = _sheets(data, reading)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error class for a damaged file
        raise reading.error("", f"it is no sound xlsx workbook ({first_line(error)}). Save it again.") from error
    headed = [name for name, rows in sheets.items() if named_header([r for r in rows if r.filled], reading) is not None]
    if not headed and len(sheets) > 1:
        raise reading.error(
            "", f"none of the sheets {listed(sheets)} has a column named text. Set the text column (--text-column)."
        )
    chosen = headed or list(sheets)
    if len(sheets) > 1:
        others = [name for name in sheets if name not in chosen]
        reading.note(
            f"Read the sheets with a text column: {listed(chosen)}" + (f"; not {listed(others)}." if others else ".")
        )
    for name in chosen:
        _read_sheet(sheets[name], reading)


def _read_sheet(rows: list[Row], reading: Reading) -> None:
    text = token_rows.tidied(token_rows.as_lines(row.cells for row in rows), reading)
    if text is None:
        read_records(as_records(rows, reading), reading)
    elif trees.is_conllu(text):
        trees.read_conllu(text, reading)
    elif trees.is_klue_dp(text):
        trees.read_klue_dp(text, reading)
    elif klue.recognises(text):
        klue.read(text, reading)
    else:
        conll.read(text, reading)


def _sheets(data: bytes, reading: Reading) -> dict[str, list[Row]]:
    """The visible sheets that hold anything."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        reading.check_size(sum(member.file_size for member in archive.infolist()))
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise reading.error("", "it is a zip archive or a document, not a workbook. Unpack it, or save it as text.")
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    sheets, size = {}, 0
    with warnings.catch_warnings(action="ignore"):  # about styles, which aren't read
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                reading.count("", "Left out {hidden sheet}")
                continue
            sheet.reset_dimensions()  # some programs declare too few rows
            table = []
            for values in sheet.iter_rows(values_only=True):
                table.append(["" if value is None else unescape(str(value)) for value in values])
                size += len(values) + 1
                if size > limits.MAX_SHEET_CELLS:
                    raise reading.error(
                        "", f"it has more than the limit of {limits.MAX_SHEET_CELLS:,} cells. Split it."
                    )
            width = max(map(len, table), default=0)
            if width * len(table) > limits.MAX_SHEET_CELLS:
                raise reading.error("", f"it has more than the limit of {limits.MAX_SHEET_CELLS:,} cells. Split it.")
            reading.check_size(sum(len(cell) for cells in table for cell in cells))  # one string may fill many cells
            rows = [
                Row(f"sheet {shown(sheet.title)}, row {number}", cells + [""] * (width - len(cells)))
                for number, cells in enumerate(table, 1)
            ]
            if any(row.filled for row in rows):
                sheets[sheet.title] = rows
    return sheets
