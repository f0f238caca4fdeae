"""`kattn stored`: what lies under KATTN_HOME."""

import json
from argparse import Namespace

from kattn_core.cli.terminal import for_people
from kattn_core.figures.blocks import Table, Text
from kattn_core.jobs import stored
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.stored import inherit
from kattn_core.store.storage import home


def show_stored(given: Namespace) -> str:
    inherit()
    deleted, said = [], []
    if given.delete:
        deletion = deletion_of(given.delete)
        deletion.carry_out()
        deleted = [item.id for item in (*deletion.chosen, *deletion.made)]
        said = [f"Deleted with it: {item.id} ({item.name})" for item in deletion.made]
        said += [f"Its content stays, as another upload has the same file: {thing}" for thing in deletion.staying]
        said += [f"Trained on it, and kept: {item.id}" for item in deletion.models]
    items, total, cap = stored.numbered(stored.items()), stored.total_size(), stored.cap()
    if given.json:
        rows = [
            {"id": item.id, "kind": item.kind, "name": item.name, "date": item.date, "bytes": item.size}
            for item in items
        ]
        return json.dumps({"items": rows, "deleted": deleted, "bytes": total, "cap": cap}, ensure_ascii=False)
    rows = [
        {"Id": item.id, "Name": item.name, "Date": item.date, "Size": stored.size_text(item.size)} for item in items
    ]
    allowed = f", of the {stored.size_text(cap)} allowed" if cap else ""
    closing = f"{stored.size_text(total)} in {home()}{allowed}."
    return for_people([Table("stored", rows), *map(Text, said), Text(closing)])
