"""What a deployed or restored model takes over from the one that it replaces."""

from msgspec.structs import replace

from driftline.classifier.classifier import Classifier, ModelState
from driftline.events.fields import merge_mappings


def replacement_model(current: Classifier, state: ModelState, *, is_rollback: bool) -> Classifier:
    """Return the stored model under the pipeline's live settings, or raise `ValueError`."""
    model, ours = Classifier.restore(state), current.settings
    theirs = model.settings
    if theirs.features != ours.features and not ours.behaviour.feature_changes:
        raise ValueError("the model has other feature settings than the pipeline")
    own_budget = model.budget
    if not is_rollback:
        model.reputation = current.reputation
    fields = ours.fields if is_rollback else merge_mappings(ours.fields, theirs.fields)
    model.change_settings(
        replace(ours, model=theirs.model, features=theirs.features, fields=fields)
    )
    # The benign rows since then may be the very labels that a rollback is to be rid of.
    keeps_budget = is_rollback and model.budget is own_budget
    if theirs.features == ours.features and not keeps_budget:
        model.inherit_budget(current)
    if ours.behaviour.bookkeeping:
        model.forget_recent_accuracy()
    return model
