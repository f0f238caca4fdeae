"""Ablations over a corpus, each a job."""

from kattn_core.base.arrays import Head, head_name
from kattn_core.base.messages import Message, say
from kattn_core.dashboard import address, blocks, corpora, models, widgets
from kattn_core.studies.ablation import presenter
from kattn_core.studies.ablation.schema import AblationRequest, AblationResult
from kattn_core.studies.table import ABLATE

_USUAL_COUNT = 120
_EXACT = ("estimate", "exact", "pruning")  # pruning needs the exact figures, and adds little to their cost
_ABOUT = {
    "knockout": Message(
        "A knockout takes attention from a pattern's links in some layers. Its control takes the same amount from the "
        "same tokens' other links. Only the difference shows that the model needs the pattern."
    ),
    "sets": Message(
        "Each pattern's top heads are chosen on one half of the sentences and silenced together on the other. Do they "
        "matter more than 20 random sets from the same layers?"
    ),
    "importance": Message(
        "A head's importance is how much the tagging error (the loss) rises when it is silenced. Red heads are needed; "
        "the model does better without blue ones. Click one to try it on a sentence."
    ),
}
_UNUSED = {"knockout": ("top", "weighting", "baseline"), "sets": ("layers", "heads", "baseline")}


def show(chosen: models.Chosen, section: str) -> None:
    with widgets.row():
        picker, texts = corpora.study_controls(
            AblationRequest, _USUAL_COUNT, _UNUSED.get(section, ("top", "layers", "heads"))
        )
    if (corpus := picker.chosen()) is None:
        return
    widgets.line(_ABOUT[section])

    def run(parts: tuple[str, ...], button: str | None) -> AblationResult | None:
        return chosen.result(ABLATE, AblationRequest.from_text(texts, parts=parts), corpus, button)

    if section == "knockout":
        result = run(("knockout",), say("Run the knockouts"))
    elif section == "sets":
        result = run(("sets",), say("Judge the top heads"))
    elif (result := run(_EXACT, say("Compute the exact figures"))) is None:
        widgets.note(
            say(
                "This silences each head in turn: about 90 passes over the sentences for 144 heads, so minutes on a "
                "CPU. You can close the tab meanwhile."
            )
        )
        result = run(("estimate",), None if corpus.is_sample else say("Estimate importance"))
    if result:
        blocks.show(result, presenter.present(result), _try_head)


def _try_head(chart: str, head: Head) -> None:
    address.put(section="sentence", off=head_name(head))
