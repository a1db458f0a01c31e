"""Lists on a real broker, through the code that the commands and the console call."""

import time
from contextlib import closing

import pytest

from driftline.errors import DriftlineError, SettingsError
from driftline.fold.snapshots import encode_snapshot
from driftline.kafka.transfer import confirm_all
from driftline.replication import list_control
from driftline.replication.control import control
from driftline.replication.list_control import (
    add_entries,
    delete_list,
    import_entries,
    remove_entries,
)
from driftline.replication.maintenance import Maintenance
from driftline.replication.policy_control import apply_policy, plan_policy
from driftline.replication.policy_loader import PolicyLoader
from driftline.replication.policy_report import list_contents, revision_at
from harness.events import new_fold
from harness.policies import policy_text

FEED = policy_text(("feed", "any_link_in('feed')", "block"), feed=["own.example"])


def domains(count, start=0):
    return [f"{n * 2654435761 % 2**32:x}.example" for n in range(start, start + count)]


@pytest.fixture
def controller(pipeline):
    with control(pipeline.cluster, pipeline.names, first=new_fold().model.state()) as opened:
        apply_policy(opened, plan_policy(opened.fold, FEED))
        yield opened


def contents(controller, now=0):
    return set(list_contents(controller.fold.policy, controller.replica.lists, "feed", now))


def stored_lists(pipeline):
    """Return the chunks that compaction would leave."""
    last = {m.key: m.value for m in pipeline.read(pipeline.names.snapshots)}
    return {key: value for key, value in last.items() if key.startswith(b"list-") and value}


def test_an_import_replaces_the_list_and_writes_only_what_changed(pipeline, controller):
    loader, universe = PolicyLoader(controller.replica.lists), domains(61_000)
    add_entries(controller, "feed", ["by-hand.example"])
    before = len(encode_snapshot(controller.fold.snapshot("")))
    sizes = []
    for start in 0, 0, 20, 0:
        wanted = domains(60_000, start)
        change = import_entries(controller, "feed", wanted)
        sizes.append(sum(len(m.value) for m in pipeline.read(pipeline.names.snapshots)))
        assert loader.load(controller.fold.policy).lists["feed"].among(universe, 0) == set(wanted)
    assert contents(controller) == {*wanted, "own.example"}
    assert (change.added, change.removed) == (20, 20)
    assert sizes[0] == sizes[1] > 100_000
    assert sizes[3] - sizes[0] < 1000
    assert len(encode_snapshot(controller.fold.snapshot(""))) - before < 1000


def test_an_import_that_dies_before_its_last_step_changes_nothing(controller, monkeypatch):
    import_entries(controller, "feed", domains(10))
    with monkeypatch.context() as dying:
        dying.setattr(controller, "submit", lambda record: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            import_entries(controller, "feed", domains(10, 5))
    with pytest.raises(SettingsError, match="there are 0"):
        import_entries(controller, "feed", [])
    controller.replica.catch_up()
    assert contents(controller) == {*domains(10), "own.example"}


def test_entries_are_added_removed_and_expire(controller):
    import_entries(controller, "feed", ["a.example", "b.example", "x.a.example"], expires_at=2000)
    soon = round(time.time() * 1000) + 1000
    add_entries(controller, "feed", ["C.example."], expires_at=soon)
    assert "'a.example' covers" in remove_entries(controller, "feed", ["X.a.example"]).notes[0]
    for entry, words in ("y.a.example", "'a.example' covers"), ("own.example", "Change the policy"):
        with pytest.raises(SettingsError, match=words):
            remove_entries(controller, "feed", ["b.example", entry])
    searched = PolicyLoader(controller.replica.lists).load(controller.fold.policy).lists["feed"]
    everything = [f"{name}.example" for name in ("a", "b", "c", "x.a", "own")]
    for now, names in (1000, "a b c own"), (2000, "c own"), (soon, "own"):
        expected = {f"{name}.example" for name in names.split()}
        assert contents(controller, now) == searched.among(everything, now / 1000) == expected


def test_a_policy_is_refused_if_the_pipeline_has_changed_since_its_check(controller):
    add_entries(controller, "vip", ["ann"])
    first = controller.fold.policy.current.version
    uses_vip = policy_text(("vip", "listed('vip', event.user)", "allow"))
    plans = [plan_policy(controller.fold, text) for text in (uses_vip, "rules = []", uses_vip)]
    assert plans[0].summary[:2] == ["removes the rule 'feed'", "adds the rule 'vip' (allow)"]
    delete_list(controller, "vip")
    with pytest.raises(DriftlineError, match="lack its list 'vip'"):
        apply_policy(controller, plans[0])
    version = apply_policy(controller, plans[1])
    with pytest.raises(DriftlineError, match="another policy"):
        apply_policy(controller, plans[2])
    texts = [revision_at(controller.fold.policy, at) for at in (first - 1, version - 1, version)]
    assert [found and found.record.text for found in texts] == [None, FEED, "rules = []"]


def test_chunks_stay_while_the_log_refers_to_them_and_lost_ones_come_back(
    pipeline, controller, monkeypatch
):
    monkeypatch.setattr(list_control, "_MOST_CHANGES", 0)
    replica, loader = controller.replica, PolicyLoader(controller.replica.lists)
    with closing(pipeline.cluster.producer()) as producer:
        keeper = Maintenance(
            pipeline.cluster, pipeline.admin, producer, pipeline.names, replica.log_id
        )
        keeper.held_lists = lambda: loader.chunks

        def save(hours_later):
            add_entries(controller, "other", ["a"])
            keeper.save(controller.fold.snapshot(replica.log_id), time.time() + 3600 * hours_later)
            return len(stored_lists(pipeline))

        for start in 0, 100:
            import_entries(controller, "feed", domains(10, start))
        replica.lists.write(producer, ["of a killed import"], removes=False)
        assert [save(0), save(2)] == [3, 2]
        pipeline.admin.delete_records(pipeline.names.log, controller.fold.version)
        assert save(2) == 1
        loader.load(controller.fold.policy)
        producer.append(pipeline.names.snapshots, None, key=min(stored_lists(pipeline)))
        confirm_all(producer)
        assert save(2) == 1
    assert contents(controller) == {*domains(10, 100), "own.example"}


def test_rules_fail_where_their_list_is_lost_until_it_is_imported_again(pipeline, controller):
    import_entries(controller, "feed", domains(10))
    pipeline.configure(pipeline.names.snapshots, {"cleanup.policy": "delete"})
    snapshots = pipeline.names.log._replace(topic=pipeline.names.snapshots)
    pipeline.admin.delete_records(snapshots, pipeline.end(snapshots.topic))
    loader = PolicyLoader(controller.replica.lists)
    assert (loader.load(controller.fold.policy).lists, loader.has_lost_a_list) == ({}, True)
    import_entries(controller, "feed", domains(10))
    assert loader.load(controller.fold.policy).lists["feed"].covering(domains(1)[0], 0)
