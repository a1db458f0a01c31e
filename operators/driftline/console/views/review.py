"""Review: one item at a time, each with one person."""

from driftline.console.decision import Decision
from driftline.console.index.labels import Kind, Label
from driftline.console.sources.source import Answer, now_ms
from driftline.console.views.evidence import evidence
from driftline.console.visit import Page, Redirect, Reply, Visit
from driftline.errors import SettingsError

_CHANGEABLE = 10


def show(visit: Visit) -> Reply:
    place, why = visit.index.queue.take(visit.person.name, now_ms()) or ("", "")
    return _page(visit, visit.index.decisions.at(place), why)


def show_again(visit: Visit) -> Reply:
    return _page(visit, _recently_answered(visit), "change")


def answer(visit: Visit) -> Reply:
    decision, label, name = visit.decision(), visit.label(), visit.person.name
    if why := visit.index.queue.renew(decision.key, name, now_ms()):
        visit.source.label([Answer(decision, label, name, Kind.ANSWER, is_audit=why == "audit")])
    elif not any((one.target, one.label) == (decision.place, label) for one in _recent(visit)):
        notice = "Not saved: that item was answered already, has expired or went to somebody else."
        return Redirect("/review", notice, is_error=True)
    visit.index.queue.release(name)
    return Redirect("/review", f"Saved as {label}.")


def change(visit: Visit) -> Reply:
    decision, label = _recently_answered(visit), visit.label()
    if (label, visit.person.name) != (decision.label, decision.labeller):
        visit.source.label([Answer(decision, label, visit.person.name, Kind.ANSWER)])
    return Redirect("/review", f"Changed to {label}.")


def skip(visit: Visit) -> Reply:
    visit.index.queue.release(visit.person.name, skipped=visit.decision().key)
    return Redirect("/review", "Skipped. It is back in the queue for others.")


def unskip(visit: Visit) -> Reply:
    visit.index.queue.forget_skips(visit.person.name)
    return Redirect("/review")


def renew(visit: Visit) -> Reply:
    return {
        "held": bool(visit.index.queue.renew(visit.decision().key, visit.person.name, now_ms()))
    }


def _page(visit: Visit, decision: Decision | None, why: str) -> Page:
    recent, source = _recent(visit), visit.source
    answered = {d.place: d for d in visit.index.decisions.at_all(one.target for one in recent)}
    labels = visit.labels()
    digits = {label: digit for digit, label in visit.console.keys.offered().items()}
    with source.reading() as fold:
        has_queue, learned = fold.settings.has_review_queue, fold.model.learned
    context = {
        "decision": None,
        "why": why,
        "choices": [(label, digits.get(label)) for label in labels],
        "recent": [(one, answered[one.target]) for one in recent if one.target in answered],
        "has_queue": has_queue,
        "learned": learned,
    }
    shown = evidence(visit, decision, hides_verdict=why == "audit") if decision else {}
    return Page("review", context | shown)


def _recent(visit: Visit) -> list[Label]:
    return visit.index.labels.answers_by(visit.person.name, _CHANGEABLE)


def _recently_answered(visit: Visit) -> Decision:
    decision = visit.decision()
    if not any(one.target == decision.place for one in _recent(visit)):
        raise SettingsError("That is none of your last ten answers. Correct it under Decisions.")
    return decision
