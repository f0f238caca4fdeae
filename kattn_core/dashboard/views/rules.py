"""Rules on a page: choosing a table of them, what a correction would change elsewhere, and a review's own."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

import pandas as pd
import streamlit as st

from kattn_core.base.arrays import Json
from kattn_core.base.messages import say
from kattn_core.corpora.options import MAX_UPLOAD_BYTES, MEGABYTE
from kattn_core.corpora.rule_tables import WithRules, as_rows
from kattn_core.dashboard import access, address, links, widgets
from kattn_core.figures.tables import to_csv
from kattn_core.jobs import reviews, stored
from kattn_core.jobs.uploads import AS_RULES, keep_upload, rule_uploads
from kattn_core.store import holdings
from kattn_core.text.mending import Rule, Rules, mended, rules_like, shape
from kattn_core.text.places import Place
from kattn_core.text.sentence import Span

_EXAMPLES, _CONTEXT = 3, 25


def picker() -> str | None:
    """The upload that the address names, behind a button for a row of controls. Only a worker reads it."""
    if given := widgets.taken("rule files"):
        stored.require_room(sum(file.size for file in given))
        stored.inherit()
        upload = keep_upload([(file.name, file.getvalue()) for file in given], AS_RULES)
        holdings.give([upload], access.person())
        address.put(rules=upload)
    uploads = rule_uploads()
    names: dict[str | None, str] = {None: say("None"), **{each: uploads[each] for each in links.openable(uploads)}}
    if chosen := address.get("rules"):  # even if it is gone, so that nothing runs without it unasked
        names.setdefault(chosen, say("not among your files"))
    with st.popover(widgets.literal(say("Rules: {name}", name=names[chosen]) if chosen else say("Rules"))):
        widgets.note(WithRules.options()["rules"].help)
        key, most = widgets.fresh_key("rule files"), MAX_UPLOAD_BYTES // MEGABYTE
        st.file_uploader(say("Your name list or rules"), key=key, accept_multiple_files=True, max_upload_size=most)
        return widgets.menu(say("Rules in use"), "rules", names, width=340)


def with_rule(rule: Rule, others: Iterable[Rule]) -> Rules:
    return Rules([rule, *(other for other in others if other.key != rule.key)])


def places_of_first(rules: Rules, text: str) -> list[Span]:
    return [span for span, rule in rules.matches(text).items() if rule == rules.listed[0]]


def offer(rules: Rules, sentences: Mapping[str, tuple[Span, ...]]) -> Json:
    """What the first of the rules would change in these texts, each given with its names.

    Its examples differ in what they would lose, since a rule does its harm in the odd case.
    """
    rule, count, examples = rules.listed[0], 0, defaultdict(list)
    for text, names in sentences.items():
        for span in (span for span in places_of_first(rules, text) if mended(names, [span]) != names):
            lost = list(filter(span.overlaps, names))
            now = ", ".join(f"{text[name.start : name.end]} ({name.type})" for name in lost) or say("no name")
            count += 1
            example = {
                "before": text[max(0, span.start - _CONTEXT) : span.start],
                "words": text[span.start : span.end],
                "after": text[span.end : span.end + _CONTEXT],
                "now": say("now {names}", names=now),
            }
            examples[shape(now)].append(example)
    return {
        "label": say("Apply to all like it") if rule.kind == "shape" else say("Apply to the same text"),
        "said": say("Changes {count:,} more place{count:/s}: {rule}", count=count, rule=rule.described()),
        "examples": list(filter(None, chain(*zip_longest(*examples.values()))))[:_EXAMPLES],
    }


def offer_in_a_test(place: Place, source: str) -> None:
    """The rule that would give a place its label. It joins those of the corpus's review, unless others are in use."""
    if (in_use := address.get("rules")) and reviews.reviewed_source(access.person(), in_use) != source:
        return
    rule = rules_like(place.text, place.span)[0]
    about = say("A test on the sentences that a rule was made from flatters it.")
    if st.button(widgets.literal(say("Make it a rule: {rule}", rule=rule.described())), help=about):
        stored.require_room()
        with reviews.editing(access.person(), source) as review:
            wanted = with_rule(rule, review.rules).listed
            review.change_rules(wanted, {})
        _use(wanted, source, "test")
        st.rerun()


def _as_file(rules: Sequence[Rule]) -> tuple[str, bytes]:
    return f"rules-{len(rules)}.csv", to_csv(pd.DataFrame(as_rows(rules)))


def _use(rules: Sequence[Rule], source: str, section: str) -> None:
    address.put(section=section, rules=reviews.keep_from_review(access.person(), source, _as_file(rules), AS_RULES))


def show_own(rules: Sequence[Rule], source: str) -> None:
    """Those that this visitor made in the review of `source`."""
    name, table = _as_file(rules)

    def remove(rule: Rule) -> None:
        with reviews.editing(access.person(), source) as review:
            review.change_rules([other for other in review.rules if other != rule], {})

    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.line(say("You have made {count:,} rule{count:/s}.", count=len(rules)))
            st.button(say("Test with the rules"), on_click=_use, args=(rules, source, "test"))
            st.button(say("Tag with the rules"), on_click=_use, args=(rules, source, "tag"))
            widgets.file(say("Download the rules"), name, lambda: table, key="rules", type="secondary")
        with st.container(horizontal=True, gap="small"):
            for rule in rules:
                label, hint = widgets.literal(rule.described()), say("Remove this rule")
                st.button(label, f"remove:{rule}", hint, on_click=remove, args=(rule,), icon=":material/close:")
