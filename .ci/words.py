"""Brings ko.po up to date with the source's templates. With --check, fails if any is missing, stale or untranslated.

Babel's own extractor misses calls inside f-strings and inside other messages, so the calls are found here.
"""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po

ROOT = Path(__file__).parent.parent
CATALOGUE = ROOT / "kattn_core/base/ko.po"
CALLS = {"Message", "warning", "say", "InputError", "LabelOrderNeeded", "DamagedChunk", "DamagedQueue"}


def templates() -> Iterator[str]:
    for path in sorted([*ROOT.glob("kattn_core/**/*.py"), *ROOT.glob("pages/*.py")]):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(ast.Name(name), [ast.Constant(str(template)), *_]) if name in CALLS:
                    yield template


def main() -> None:
    with CATALOGUE.open("rb") as file:
        known = {entry.id: entry.string for entry in read_po(file) if entry.id}
    wanted = set(templates())
    missing = sorted(template for template in wanted if not known.get(template))
    if "--check" in sys.argv:
        faults = [*missing, *(known.keys() - wanted)]
        sys.exit(f"Run `make words`, and translate what it adds to ko.po: {faults}" if faults else 0)
    updated = Catalog("ko")
    for template in sorted(wanted):
        updated.add(template, known.get(template, "")).flags.clear()
    with CATALOGUE.open("wb") as file:
        file.write(b'msgid ""\nmsgstr "Language: ko\\nContent-Type: text/plain; charset=utf-8\\n"\n\n')
        write_po(file, updated, width=0, omit_header=True)
    print(f"{len(missing)} to translate in {CATALOGUE.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
