"""Whether two labels' sources differ in form alone, as bare hosts do from full URLs."""

import re
from collections import Counter, defaultdict
from itertools import permutations

import numpy as np

from driftline.events.batch import Events
from driftline.events.fields import CONTENT_FIELDS
from driftline.features.content import Content

_SAMPLED = 64
_FEWEST = 5
_TELLING_GAP = 0.8
_URL_FORMS = {
    "a scheme": re.compile(r"[a-zA-Z]++\[?:\]?//"),
    "a path": re.compile(r"(?:[^/]*+//)?+[^/?]*+[/?]."),
    "www.": re.compile(r"(?:[^/]*+//)?+www\."),
}


class SourceForms:
    """Samples each label's events for as long as every source has a single label."""

    def __init__(self) -> None:
        self._label_of: dict[str, str] = {}
        self._is_mixed = False
        self._events: Counter[str] = Counter()
        self._forms: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, events: Events) -> None:
        for code, label in enumerate(() if self._is_mixed else events.labels.names):
            rows = np.flatnonzero(events.labels.codes == code)
            for row in rows[:: len(rows) // _SAMPLED + 1].tolist():
                self._is_mixed |= (
                    self._label_of.setdefault(events.records.topics[row], label) != label
                )
                self._events[label] += 1
                self._forms[label].update(_forms(events.contents[row]))

    @property
    def caveat(self) -> str | None:
        """What to say beside the accuracy, if a rule on form would be right nine times in ten."""
        labels = [label for label, count in self._events.items() if count >= _FEWEST]
        for one, other in () if self._is_mixed else permutations(labels, 2):
            for form, count in self._forms[one].items():
                high, low = (
                    count / self._events[one],
                    self._forms[other][form] / self._events[other],
                )
                if high - low >= _TELLING_GAP:
                    return (
                        f"The accuracy means little, as form alone tells the sources apart: "
                        f"{high:.0%} of {one!r} and {low:.0%} of {other!r} have {form}. Use "
                        "sources that were collected in the same way."
                    )
        return None


def _forms(content: Content) -> list[str]:
    forms = [f"the field {name!r}" for name in CONTENT_FIELDS if getattr(content, name)]
    url = "".join(content.url[:1]) if isinstance(content.url, list) else content.url
    return forms + [form for form, start in _URL_FORMS.items() if url and start.match(url)]
