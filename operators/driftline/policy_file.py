"""A policy as a file on disk, for `replay`, `serve --load` and Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from driftline.classifier.classifier import Classifier
from driftline.errors import DriftlineError, SettingsError
from driftline.policy.checks import check_against_model, check_conditions, check_lists
from driftline.policy.file import parse_policy
from driftline.policy.limits import MAX_POLICY_BYTES
from driftline.policy.lists import EntryList
from driftline.policy.policy import Policy


def read_policy_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            return stream.read(MAX_POLICY_BYTES + 1)
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except OSError as error:
        raise DriftlineError(f"Cannot read the policy {path}: {error.strerror}.") from None


def load_policy(
    text: str, source: str, lists: Mapping[str, Iterable[str]], model: Classifier, remedy: str
) -> Policy:
    """Check a policy for this model. `remedy` says how to supply the list NAME."""
    file = parse_policy(text, source)
    check_conditions(file)
    check_lists(file, lists, remedy)
    check_against_model(file, model.settings, model.classes)
    return Policy(file, {name: EntryList.of(entries) for name, entries in lists.items()})
