"""The repair planner, with a trial that is told what harms."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from causes import cause
from support import reference
from tokparity.audit.loaded_model import LoadedModel
from tokparity.repair.advice import is_cured
from tokparity.repair.planner import Planner, Repair
from tokparity.repair.trial import Harm
from tokparity.sources.models import Model
from tokparity.vocab import keys

EOS, EOT = keys.STOPS[:2]


@pytest.fixture(scope="module")
def subject(small):
    return LoadedModel(Model("m", str(small / "gpt2")), reference(small / "gpt2"))


def planned(subject, wrong, asked=(), harms=lambda vocab: False):
    trial = SimpleNamespace(
        real_runtime=None,
        harm=lambda vocab, only=None: Harm("x", None) if harms(vocab) else None,
        outweigh=lambda vocab, harm: False,
    )
    return Planner(subject, subject.conversion().vocab.with_values(wrong), trial, asked).plan(wrong)


def test_a_harmless_repair_gives_our_conversion(subject):
    repair = planned(subject, {keys.ADD_BOS: False, keys.PRE: "starcoder"})
    assert repair == Repair(subject.conversion().vocab, {})


def test_a_key_that_harms_is_left_and_the_others_are_changed(subject):
    wrong = {keys.ADD_BOS: False, keys.NFC: True}
    repair = planned(subject, wrong, harms=lambda vocab: vocab.get(keys.ADD_BOS))
    assert repair.left == {keys.ADD_BOS: "with our value, x would not load the copy"}
    assert repair.harmful == {keys.ADD_BOS}
    assert not repair.vocab.get(keys.NFC)


def test_an_equal_name_is_tried_where_ours_harms(subject):
    ours = subject.conversion().vocab.get(keys.PRE)
    repair = planned(subject, {keys.PRE: "starcoder"}, harms=lambda vocab: vocab.get(keys.PRE) == ours)
    assert repair.vocab.get(keys.PRE) in set(subject.names.equal()) - {ours}


@pytest.mark.parametrize(("key", "value"), [(keys.CHAT_TEMPLATE, "mine"), (EOS, 3)])
def test_what_publishers_set_on_purpose_changes_only_when_asked(subject, key, value):
    assert planned(subject, {key: value}).vocab.get(key) == value
    assert planned(subject, {key: value}, asked=[key]).vocab.get(key) == subject.conversion().vocab.get(key)


def test_no_extension_key_is_added(subject):
    assert "would repair nothing" in planned(subject, {}, asked=[keys.X_LSTRIP]).left[keys.X_LSTRIP]


@pytest.mark.parametrize("kind", ["encode", "load"])
def test_a_fault_that_no_reader_could_try_is_not_called_cured(subject, kind):
    ours, no_reader = subject.conversion().vocab, SimpleNamespace(our_reader=lambda _: None, other=lambda *_: None)
    fault, theirs = replace(cause(kind, blame="file"), keys=[keys.PRE]), ours.with_values({keys.PRE: "starcoder"})
    assert not is_cured(fault, subject, theirs, Repair(ours, {}), no_reader)
