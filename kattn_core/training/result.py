"""A trained checkpoint, with its figures on held-out sentences and how it compares with its base."""

from dataclasses import dataclass, replace

from kattn_core.base.result import from_stored
from kattn_core.evaluation.schema import Evaluation
from kattn_core.loading.head_file import read_head_record
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.sentence import Entity
from kattn_core.training.splits import held_out_name


@dataclass(frozen=True)
class BeforeAndAfter:
    """Entity F1 against `names` held-out labels: the base's, the new model's, and their paired difference."""

    names: int
    before: Interval
    after: Interval
    difference: Interval


@dataclass(frozen=True)
class BaseAgreement:
    """The new model's entity F1, if the `names` that its base finds are taken as the labels."""

    names: int
    f1: Interval


@dataclass(frozen=True)
class ChangedSentence:
    text: str
    gold: tuple[Entity, ...]
    before: tuple[Entity, ...]
    after: tuple[Entity, ...]


@dataclass(frozen=True)
class AgainstBase:
    """`verdict` is better, worse, unclear or too_few. `overall` is the mean over the `labelled` types, and
    `agreement` pools the `kept` ones.

    `changed` are the first of the `changed_count` sentences that the two tag differently. A checkpoint stores none.
    """

    base: str
    verdict: str
    overall: BeforeAndAfter
    labelled: dict[str, BeforeAndAfter]
    agreement: BaseAgreement | None
    kept: dict[str, BaseAgreement]
    changed_count: int
    changed: tuple[ChangedSentence, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Trained(Evaluation):
    """`name` is what the model is listed under. `kept_types` are those of its base that the data didn't label.

    With `only_character_head`, the model's own weights were left as they were.
    """

    path: str
    name: str
    kept_types: tuple[str, ...] = ()
    against_base: AgainstBase | None = None
    only_character_head: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", held_out_name(self.data))


def recorded_figures(checkpoint: Checkpoint) -> Trained | None:
    """From when its character head was fitted, or else from the end of its training."""
    head, record = read_head_record(checkpoint.folder), checkpoint.record
    stored = head if "figures" in head else record
    if not stored.get("figures"):
        return None
    names = {"model": checkpoint.name, "name": checkpoint.name, "path": str(checkpoint.folder.resolve())}
    comparison = {key: stored[key] for key in ("kept_types", "against_base") if key in stored}
    figures = from_stored(stored["figures"] | names | comparison | {"only_character_head": stored is head}, Trained)
    if not record:
        return figures
    # Its base and its training data go beside the model and the sentences that were measured.
    tested = figures.provenance
    revisions = tested.revisions | {record["recipe"]["base"]: record["base_revision"]}
    data_hashes = {f"{record['data']['name']} (training)": record["data"]["hash"]} | tested.data_hashes
    return replace(figures, provenance=replace(tested, revisions=revisions, data_hashes=data_hashes))
