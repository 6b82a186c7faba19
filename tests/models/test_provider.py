import threading
from contextlib import closing

import numpy as np
import pytest

from agentd.base.errors import InputError
from agentd.models.kinds import ModelKind, register_model
from agentd.models.provider import LiveModels, Models
from agentd.models.store import Store, publish
from support.dials import publish_dial
from support.serving import wait_for


@pytest.fixture
def live():
    with closing(LiveModels()) as models:
        yield models


def make_current_unchecked(home, version):
    (home / "models/dial/current.json").write_text(f'{{"format": 1, "history": ["1", "{version}"]}}')


def publish_damaged(home):
    version = publish_dial(2, make_current=False)
    (Store().path("dial", version) / "weights.safetensors").write_bytes(b"")
    make_current_unchecked(home, version)


def test_a_new_version_is_loaded_on_another_thread_and_takes_effect_at_the_swap(live):
    loaders = []

    def load(tensors, _):
        loaders.append(threading.current_thread())
        return tensors["w"]

    register_model(ModelKind("traced", load, lambda model: model))
    publish("traced", {"w": np.ones(1)})
    live.require(["traced"], {})
    publish("traced", {"w": np.zeros(1)})
    wait_for(lambda: set(loaders) - {threading.current_thread()})
    assert live("traced") == 1
    assert wait_for(live.swap) == [("model_swap", {"name": "traced", "version": "2", "previous": "1"})]
    assert (live("traced"), live.versions) == (0, {"traced": "2"})
    Store().rollback("traced")
    assert wait_for(live.swap)[0].facts["version"] == "1"


def test_a_bad_version_is_refused_once_and_the_old_one_goes_on(live, home):
    publish_dial(1)
    live.require(["dial"], {})
    publish_damaged(home)
    [(kind, facts)] = wait_for(live.swap)
    assert (kind, facts["version"], live("dial")) == ("model_refused", "2", 1)
    assert "truncated" in facts["reason"]
    publish_dial(3)
    assert [change.kind for change in wait_for(live.swap)] == ["model_swap"]
    assert live("dial") == 3


def test_a_start_with_a_bad_current_version_uses_the_one_before(live, home):
    publish_dial(1)
    publish_damaged(home)
    live.require(["dial"], {})
    assert live.versions == {"dial": "1"}
    assert [change.kind for change in live.swap()] == ["model_refused"]
    with pytest.raises(InputError, match="dial@2"):
        Models().require(["dial"], {})


def test_a_tree_prepared_before_a_swap_does_not_bring_the_old_version_back_for_good(live):
    publish_dial(1)
    live.require(["dial"], {})
    prepared = live.prepare(["dial"], {})
    publish_dial(2)
    wait_for(live.swap)
    live.adopt(prepared)
    assert wait_for(live.swap)[0].facts["version"] == "2"


def test_a_pin_holds_until_a_tree_without_it_is_loaded(live):
    register_model(ModelKind("other", lambda tensors, _: tensors["w"], lambda model: model))
    publish("other", {"w": np.ones(1)})
    publish_dial(1)
    live.require(["dial", "other"], {"dial": "1"})
    publish_dial(2)
    publish("other", {"w": np.ones(1)})
    wait_for(live.swap)
    assert live.versions == {"dial": "1", "other": "2"}
    with pytest.raises(InputError, match="no version '9'"):
        live.require(["dial"], {"dial": "9"})
    assert live("dial") == 1
    live.require(["dial"], {})
    assert live.versions == {"dial": "2"}
