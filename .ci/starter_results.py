"""Makes the starter's atlas, scan and edits of the sample again, so that the pages open on them at once."""

import shutil

import kattn_core as kattn
from kattn_core.base.result import to_stored
from kattn_core.loading.atlases import SHIPPED, write_atlas
from kattn_core.loading.finding import STARTER, starters_results
from kattn_core.scans.repository import shipped_folder
from kattn_core.story.steps import EDITS
from kattn_core.studies.atlas.schema import USUAL_NAMES
from kattn_core.studies.edits.schema import write_shipped_edits

model, sample = kattn.load_model(STARTER, device="cpu"), kattn.read_corpus("sample")
base = kattn.load_model(model.checkpoint.base, device="cpu")
atlas = kattn.atlas(model, sample, other=base, shares=USUAL_NAMES).result

shutil.rmtree(starters_results(), ignore_errors=True)
kattn.scan(model, sample, placebo=True, out=shipped_folder())
write_atlas(starters_results() / SHIPPED, {card.place: card.summary for card in atlas.heads}, to_stored(atlas))
write_shipped_edits(kattn.edit(model, sample, edits=EDITS, no_patching=True).result)
