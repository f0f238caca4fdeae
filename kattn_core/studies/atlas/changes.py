"""What became of each head between a model and one that grew from it."""

from dataclasses import replace

from kattn_core.base.arrays import Head
from kattn_core.patterns.rules import rule_name
from kattn_core.studies.atlas.result import Atlas, Before, HeadCard, RuleMap, Speciality
from kattn_core.studies.atlas.totals import LEAST_EXCESS

_LEAST_HABIT_CHANGE = 0.2


def with_changes(atlas: Atlas, earlier: Atlas) -> Atlas:
    cards = (replace(card, before=_before(card, atlas, earlier)) for card in atlas.heads)
    return replace(atlas, heads=tuple(cards), other=earlier.model)


def _before(card: HeadCard, atlas: Atlas, earlier: Atlas) -> Before:
    then = earlier.card(card.place)
    same_rule = _map_of(card.speciality, earlier)
    score = float(same_rule.score[card.place]) if same_rule else None
    return Before(then.summary, then.habit, then.speciality, score, _has_changed(card, then, atlas, earlier))


def _has_changed(now: HeadCard, then: HeadCard, atlas: Atlas, earlier: Atlas) -> bool:
    """Another description is not enough, as a rule near its threshold comes and goes by chance."""
    rules = [rule for rule in (now.speciality, then.speciality) if rule]
    if not rules:
        kind = now.habit.kind
        return kind != then.habit.kind and now.habit.share - then.habit.shares[kind] >= _LEAST_HABIT_CHANGE
    if len(rules) == 2 and rules[0].what == rules[1].what:
        return False
    return any(_moved(rule, now.place, atlas, earlier) >= LEAST_EXCESS for rule in rules)


def _moved(rule: Speciality, head: Head, atlas: Atlas, earlier: Atlas) -> float:
    now, then = _map_of(rule, atlas), _map_of(rule, earlier)
    return float(abs(now.excess[head] - then.excess[head])) if now and then else 0.0


def _map_of(rule: Speciality | None, atlas: Atlas) -> RuleMap | None:
    return atlas.rule(rule_name(rule.who, rule.what)) if rule else None
