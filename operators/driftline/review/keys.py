"""The labels that a reviewer is offered, and the digit of each."""

from collections.abc import Iterable, Sequence

from driftline.settings import Settings, benign_label

DIGITS = "123456789"


def offered_labels(settings: Settings, classes: Sequence[str]) -> list[str]:
    """Return the declared labels, or else the classes, benign first. There are always two.

    >>> offered_labels(Settings(), ["phishing", "benign"]), offered_labels(Settings(), [])
    (['benign', 'phishing'], ['ham', 'spam'])
    """
    if settings.labels:
        return list(settings.labels)
    benign = benign_label(settings, classes) or ("ham" if len(classes) < 2 else classes[0])
    return [benign, *([name for name in classes if name != benign] or ["spam"])]


class Keys:
    """A digit that was given to a label is never given to another."""

    def __init__(self, assigned: Iterable[str] = ()) -> None:
        self.assigned = list(assigned)
        self._in_use: set[str] = set()

    def offer(self, labels: Iterable[str]) -> None:
        for label in labels:
            self._in_use.add(label)
            if label not in self.assigned and len(self.assigned) < len(DIGITS):
                self.assigned.append(label)

    def offered(self) -> dict[str, str]:
        """Return the labels by digit, without those of earlier sessions that are no classes."""
        pairs = zip(DIGITS, self.assigned, strict=False)
        return {digit: label for digit, label in pairs if label in self._in_use}
