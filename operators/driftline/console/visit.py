"""What a view is given, and what it may return."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, NamedTuple
from urllib.parse import urlencode

from driftline.console.access.accounts import Role
from driftline.console.access.sessions import Person, Sessions
from driftline.console.decision import Decision
from driftline.console.index.index import Index
from driftline.console.sources.source import Source, now_ms
from driftline.errors import SettingsError
from driftline.replication.control import Signature
from driftline.review.keys import Keys, offered_labels
from driftline.settings import benign_label
from driftline.web.refusal import Refusal

NOBODY = Person("", Role.viewer)
_MAX_REASON_LENGTH = 500


@dataclass(frozen=True)
class Console:
    """All that outlives a request."""

    source: Source
    sessions: Sessions
    keys: Keys = field(default_factory=Keys)


@dataclass(frozen=True)
class Visit:
    console: Console
    person: Person
    values: Mapping[str, str]
    """The parts of the path, the query and the form."""
    zone: tzinfo
    origin: str = ""
    sealed: Any = None
    """What a sign-in by OpenID Connect has begun with."""

    @property
    def source(self) -> Source:
        return self.console.source

    @property
    def index(self) -> Index:
        return self.console.source.index

    def get(self, name: str) -> str:
        return self.values.get(name, "")

    def decision(self) -> Decision:
        if decision := self.index.decisions.at(self.get("place")):
            return decision
        raise Refusal(404, "no_decision", "This decision is not in the index, or no longer.")

    def own_audit(self) -> str | None:
        """Return the place of the decision whose verdict no page may show this person yet."""
        return self.index.queue.audit_with(self.person.name, now_ms())

    def benign(self) -> str | None:
        with self.source.reading() as fold:
            settings, classes = fold.settings, fold.model.classes
        return benign_label(settings, classes if classes[1:] else offered_labels(settings, classes))

    def labels(self) -> list[str]:
        """Return the labels that people can give."""
        with self.source.reading() as fold:
            labels = offered_labels(fold.settings, fold.model.classes)
            self.console.keys.offer(labels)
        return labels

    def label(self) -> str:
        """Return the form's label, if this person may give it."""
        with self.source.reading() as fold:
            if fold.following:  # It shares the label topic, so the label would reach both.
                raise SettingsError(
                    "Not saved: a shadow takes no labels of its own. Give it in the console of "
                    f"{fold.following.pipeline!r}."
                )
            if self.person.name in fold.exclusions.blocked:
                raise SettingsError("Not saved: your labels are blocked. Ask an admin.")
        if self.get("label") not in self.labels():
            raise SettingsError(f"Not saved: choose one of {', '.join(self.labels())}.")
        return self.get("label")

    def signature(self, *, needs_reason: bool = True) -> Signature:
        reason = self.get("reason").strip()[:_MAX_REASON_LENGTH]
        if needs_reason and not reason:
            raise SettingsError("Nothing changed. Give a reason, for those who read the history.")
        return Signature(self.person.name, reason)


class Page(NamedTuple):
    template: str
    context: Mapping[str, Any]
    status: int = 200


class Redirect(NamedTuple):
    url: str
    notice: str = ""
    is_error: bool = False
    cookies: Mapping[str, Any] = {}
    """Values to seal, by purpose. None deletes one."""


class Download(NamedTuple):
    name: str
    content_type: str
    chunks: Iterable[bytes]


Reply = Page | Redirect | Download | dict[str, Any]


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path
