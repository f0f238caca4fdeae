"""`kattn stored`: what lies under KATTN_HOME."""

import json
from argparse import Namespace

from kattn_core.cli.printing import for_people
from kattn_core.figures.blocks import Table, Text
from kattn_core.jobs import stored
from kattn_core.store.storage import home


def show_stored(given: Namespace) -> str:
    stored.delete(given.delete)
    items, total, cap = stored.items(), stored.total_size(), stored.cap()
    if given.json:
        rows = [
            {"id": item.id, "kind": item.kind, "name": item.name, "date": item.date, "bytes": item.size}
            for item in items
        ]
        return json.dumps({"items": rows, "deleted": given.delete, "bytes": total, "cap": cap}, ensure_ascii=False)
    rows = [
        {"Id": item.id, "Name": item.name, "Date": item.date, "Size": stored.size_text(item.size)} for item in items
    ]
    allowed = f", of the {stored.size_text(cap)} allowed" if cap else ""
    return for_people([Table("stored", rows), Text(f"{stored.size_text(total)} in {home()}{allowed}.")])
