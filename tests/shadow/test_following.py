"""A shadow follows the first pipeline's commands, though it reads at another pace."""

from functools import partial

import pytest
from msgspec.structs import replace

from driftline.errors import SettingsError
from driftline.fold.log import HeldSelection, Selection
from driftline.kafka.topics import Names
from driftline.labels import quarantine as store
from driftline.overrides import Overrides
from driftline.replication import quarantine
from driftline.replication.erase import erase, tombstone_for
from driftline.replication.undo import take_back, unblock, undo
from driftline.shadow.following import follow
from driftline.shadow.joining import FirstPipeline, join_as
from harness.events import FEATURES, swapped, urls
from harness.memory_log import NAMES, MemoryPipeline

EVENTS = urls(400)
SHADOW = Names.of("shadow")


def by(labeller, events):
    return [event | {"labeller": labeller} for event in events]


class Both:
    """The shadow reads the input only in `catch_up`, and in other batches."""

    def __init__(self, **settings):
        self.first = MemoryPipeline(audit_key=b"key", **settings).start_input()
        self.shadow = MemoryPipeline(kafka=self.first.kafka, names=SHADOW)
        self.join = partial(join_as, self.shadow.worker, self.first.kafka, latest=False)
        self.join(FirstPipeline.read(self.first.kafka, NAMES.pipeline, Overrides()))
        self.follow = partial(follow, self.first.kafka, NAMES, SHADOW)
        self._unread = []

    def send(self, *batches):
        for events in batches:
            self.first.send(events, 10)
            self._unread += events

    def catch_up(self):
        self.shadow.send(self._unread, 37)
        self.shadow.commit()
        self._unread = []
        assert self.follow().waits_for is None
        return self.shadow.fold.model.learned

    def score_alike(self):
        models = (p.fold.model.state().parts["champion"] for p in (self.first, self.shadow))
        ours, theirs = ({name: a.tobytes() for name, a in model.items()} for model in models)
        return ours == theirs


def test_an_undo_by_time_takes_the_same_labels_and_waits_until_they_are_read():
    both = Both()
    both.send(EVENTS[:50])
    since = both.first.kafka.now
    both.send(swapped(EVENTS[50:70]))
    until = both.first.kafka.now - 1
    both.send(EVENTS[70:100])
    version = undo(*both.first.command(), Selection(since=since, until=until)).version
    assert both.follow().waits_for
    both.send(EVENTS[100:120])
    assert both.catch_up() == 100
    assert both.score_alike()
    take_back(*both.first.command(), version)
    assert both.catch_up() == 120
    assert both.score_alike()


@pytest.mark.parametrize("is_prompt", [True, False])
def test_a_block_holds_from_and_until_the_same_records(is_prompt):
    both = Both()
    both.send(EVENTS[:50], by("eve", swapped(EVENTS[50:60])))
    undo(*both.first.command(), Selection(["eve"]), block=True)
    both.send(by("eve", EVENTS[60:70]))
    assert not is_prompt or (both.catch_up(), both.shadow.fold.exclusions.blocked) == (50, {"eve"})
    unblock(both.first.command()[0], "eve")
    assert not is_prompt or both.catch_up() == 50
    both.send(by("eve", EVENTS[70:80]))
    assert both.catch_up() == 60
    assert both.score_alike()


def test_what_the_first_pipeline_discards_leaves_a_shadow_that_had_learned_it(monkeypatch):
    monkeypatch.setattr(store, "MAX_LABELS", 5)
    both = Both()
    both.send(EVENTS[:50])
    good = both.first.fold.version
    both.send(swapped(EVENTS[50:60]))
    controller, history = both.first.command()
    controller.return_to(history.fold_at(good))
    controller.pause(True)
    both.send(swapped(EVENTS[60:70]))
    quarantine.resume(*both.first.command(), discard=True)
    controller.pause(True)
    both.send(by("eve", swapped(EVENTS[70:90])), EVENTS[90:100])
    quarantine.resolve(*both.first.command(), HeldSelection(["eve"]), discard=True)
    quarantine.resume(*both.first.command())
    assert both.catch_up() == 60
    assert both.score_alike()


def test_a_release_frees_the_same_labels_and_no_later_ones():
    both = Both()
    for pipeline in both.first, both.shadow:
        pipeline.command()[0].pause(True)
    both.send(EVENTS[:20])
    quarantine.resolve(*both.first.command(), HeldSelection())
    both.send(EVENTS[20:30])
    assert (both.catch_up(), len(both.shadow.fold.quarantine)) == (20, 10)


def test_an_erasure_reaches_a_shadow_that_lacks_the_entity():
    both = Both(features=replace(FEATURES, entities=(("user", "author"),)))
    both.send([event | {"author": f"u{n % 5}"} for n, event in enumerate(EVENTS[:50])])
    controller, history = both.first.command()
    erase(controller, history, tombstone_for(controller, [EVENTS[1]["id"]], [("user", "u0")], 1))
    assert both.catch_up() == 39
    version = both.shadow.fold.version
    assert (both.catch_up(), both.shadow.fold.version) == (39, version)


def test_labels_behind_the_shadows_history_are_reported_as_missed():
    both = Both()
    both.send(by("eve", EVENTS[:20]))
    both.catch_up()
    both.shadow.forget_the_past()
    both.send(by("eve", EVENTS[20:30]))
    version = undo(*both.first.command(), Selection(["eve"]), block=True).version
    assert (both.catch_up(), both.shadow.fold.following.missed) == (20, [version])
    assert both.shadow.fold.exclusions.blocked == {"eve"}


def test_a_block_is_followed_even_where_its_undo_cannot_be():
    both = Both()
    both.send(by("bob", EVENTS[:20]))
    both.catch_up()
    both.shadow.snapshot()
    start = both.shadow.fold.version
    both.send(by("eve", EVENTS[20:30]))
    undo(*both.first.command(), Selection(["bob"]))
    both.catch_up()
    both.first.kafka.starts[SHADOW.updates] = start
    version = undo(*both.first.command(), Selection(["eve"]), block=True).version
    assert (both.catch_up(), both.shadow.fold.following.missed) == (10, [version])
    assert both.shadow.fold.exclusions.blocked == {"eve"}


def test_a_shadow_has_the_key_and_the_rates_and_shares_nothing_that_it_writes():
    both = Both()
    both.first.command()[0].change(Overrides(audit_rate=0.5))
    both.catch_up()
    settings = both.shadow.fold.settings
    assert (settings.audit_key, settings.audit_rate) == (b"key", 0.5)
    with pytest.raises(SettingsError, match="need --shadow-of memory"):
        both.join(None)
    with pytest.raises(SettingsError, match="has the rates of 'memory'"):
        FirstPipeline.read(both.first.kafka, "memory", Overrides(audit_rate=0.1))
    first = FirstPipeline.read(both.first.kafka, "memory", Overrides())
    assert (first.inputs, first.with_inputs(["other"]).starts) == (("in",), [])
    for role, name in ("group", "memory"), ("predictions", NAMES.predictions):
        with pytest.raises(SettingsError, match=f"would share its --{role}"):
            first.names_of_shadow(Names.of("shadow", **{role: name}))
    with pytest.raises(SettingsError, match="a pipeline of its own"):
        join_as(both.first.new_replica(), both.first.kafka, first, latest=False)
