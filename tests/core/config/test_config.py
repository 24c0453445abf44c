import pytest

from wiser_ext.core.config.bounds import Count
from wiser_ext.core.config.loading import load_config
from wiser_ext.core.config.recipe import check
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import ConfigError


class Shape(Registrable):
    def __init__(self, name: str = ""):
        self.name = name


@Shape.register("box")
class Box(Shape):
    def __init__(self, sides: Count, inside: dict[str, Shape] | None = None, **kwargs):
        super().__init__(**kwargs)
        if sides == 2:
            raise ConfigError("no box has two.", "sides")
        self.sides, self.inside = sides, inside


def test_a_signature_is_a_schema():
    box = check(
        Shape, {"type": "box", "sides": "4", "name": "n", "inside": {"a": {"type": "box", "sides": 3}}}
    ).build()
    assert (box.sides, box.name, box.inside["a"].sides) == (4, "n", 3)


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        ({"type": "bax"}, r"top.inside.a.type: .*Did you mean 'box'"),
        ({"type": "box", "side": 3}, r"top.inside.a.side: unknown key. Did you mean 'sides'"),
        ({"type": "box"}, r"top.inside.a.sides: this key is required"),
        ({"type": "box", "sides": "many"}, r"top.inside.a.sides: .*integer.*'many'"),
        ({"type": "box", "sides": True}, r"top.inside.a.sides: should be a number"),
        ({"type": "box", "sides": 0}, r"top.inside.a.sides: .*greater than or equal to 1"),
        ({"type": "box", "sides": 2}, r"top.inside.a.sides: no box has two"),
        ([1], r"top.inside.a: expected an object"),
    ],
)
def test_a_mistake_is_reported_with_its_place(inner, message):
    with pytest.raises(ConfigError, match=message):
        check(Shape, {"type": "box", "sides": 4, "inside": {"a": inner}}, "top").build()


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(ConfigError, match="'box' is taken"):
        Shape.register("box")(type("Other", (Shape,), {}))


def test_imports_and_environment_variables(write, monkeypatch):
    monkeypatch.setenv("SIZE", "7")
    monkeypatch.delenv("WISER_DATA", raising=False)
    write("part.libsonnet", "\ufeff{a: std.extVar('SIZE')}\r\n")
    config = write("c.jsonnet", "(import 'part.libsonnet') + {b: std.extVar('WISER_DATA')}")
    assert load_config(config) == {"a": "7", "b": "data"}


def test_a_dotted_override_sets_a_leaf_and_an_object_replaces_a_subtree():
    config = {"a": {"b": 1, "c": [1, 2]}, "d": {"e": 1, "f": 2}}
    changed = load_config(config, "{'a.c.1': 5, 'a.new': 2 + 2, d: {e: 3}}")
    assert changed == {"a": {"b": 1, "c": [1, 5], "new": 4}, "d": {"e": 3}}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("{'trainr.x': 1}", "Did you mean 'trainer'"),
        ("{a: }", "not valid jsonnet"),
        ("[1]", "should be an object"),
    ],
)
def test_bad_overrides(overrides, message):
    with pytest.raises(ConfigError, match=message):
        load_config({"trainer": {}}, overrides)
