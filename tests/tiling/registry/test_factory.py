import enum
import json
import os
from dataclasses import dataclass, make_dataclass
from typing import Literal

import jsonschema
import pytest

from tiling.errors import InputError, RegistryError
from tiling.registry import create_tiling, describe_op, factory, get_op, op_names, register_tiling
from tiling.registry.fields import field_list, from_json, to_json, uint8, value_from_text

PLUGIN = """
from dataclasses import dataclass, make_dataclass
from tiling.registry.fields import uint32
from tiling.registry import register_tiling

@register_tiling({op!r})
@dataclass(frozen=True)
class Mine:
    rows: uint32
"""


class Order(enum.Enum):
    ROWS = "rows"
    COLUMNS = "columns"


@dataclass(frozen=True)
class Mixed:
    small: uint8
    order: Order
    buffers: Literal[1, 2]
    padded: bool = False


@pytest.fixture
def scratch_registry(monkeypatch):
    op_names()
    monkeypatch.setattr(factory, "_tiling_classes", dict(factory._tiling_classes))


def ones(op):
    return {field.name: 1 for field in describe_op(op).fields}


@pytest.mark.parametrize(
    ("op", "class_name", "count", "first", "last", "tunable"),
    [
        ("MatMulV3", "MatMulV3TunnerTiling", 23, "usedCoreNum", "tilingEnable", True),
        ("QuantBatchMatmulV3", "GemmTunnerTiling", 28, "batch_dim", "db_cub", True),
    ],
)
def test_the_vendors_classes_are_registered(op, class_name, count, first, last, tunable):
    info = describe_op(op.lower())
    assert (info.op, info.class_name, info.tunable) == (op, class_name, tunable)
    assert (len(info.fields), info.fields[0].name, info.fields[-1].name) == (count, first, last)
    assert {field.c_type for field in info.fields} == {"uint32_t"}
    assert list(to_json(create_tiling(op, ones(op))).items()) == list(ones(op).items())
    jsonschema.validate(ones(op), info.json_schema)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"baseM": "128"}, "baseM should be a valid integer, not '128'"),
        ({"baseM": 1.5}, "baseM should be a valid integer"),
        ({"baseM": True}, "baseM should be a valid integer"),
        ({"baseM": -1}, "baseM should be greater than or equal to 0"),
        ({"baseM": 2**32}, "baseM should be less than or equal to 4294967295"),
        ({"basem": 1}, "no field is named 'basem' .did you mean baseM"),
    ],
)
def test_the_class_and_its_schema_refuse_a_bad_field(members, message):
    with pytest.raises(InputError, match=message):
        create_tiling("MatMulV3", ones("MatMulV3") | members)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(ones("MatMulV3") | members, describe_op("MatMulV3").json_schema)


def test_missing_fields_are_named():
    members = ones("MatMulV3")
    del members["stepKa"], members["dbL0C"]
    with pytest.raises(InputError, match="missing stepKa, dbL0C"):
        create_tiling("MatMulV3", members)


def test_an_unknown_or_untunable_op_type_is_named(scratch_registry):
    with pytest.raises(RegistryError, match=r"unknown op type 'Conv9D'.*MatMulV3"):
        create_tiling("Conv9D", {})
    register_tiling("Carried")(make_dataclass("Carried", [("rows", int)], frozen=True))
    with pytest.raises(RegistryError, match="Carried can be read, checked and rewritten, but not"):
        get_op("Carried")


def test_one_class_serves_several_op_types_but_a_name_is_taken_once(scratch_registry):
    register_tiling("Zed")(register_tiling("Abe")(Mixed))
    assert (op_names()[0], op_names()[-1]) == ("Abe", "Zed")
    with pytest.raises(RegistryError, match="'matmulv3' is already registered"):
        register_tiling("matmulv3")(Mixed)


def test_a_tiling_is_a_frozen_dataclass_of_scalars(scratch_registry):
    @dataclass
    class Thawed:
        rows: int

    @dataclass(frozen=True)
    class Nested:
        rows: list[int]

    with pytest.raises(RegistryError, match="must be a frozen dataclass"):
        register_tiling("Thawed")(Thawed)
    with pytest.raises(RegistryError, match="must be a frozen dataclass"):
        register_tiling("Undecorated")(type("Undecorated", (Nested,), {}))
    with pytest.raises(RegistryError, match=r"Nested\.rows has the type"):
        register_tiling("Nested")(Nested)


def test_fields_of_other_types():
    assert [c_type for c_type, _ in field_list(Mixed)] == ["uint8_t", "std::string", "int64_t", "bool"]
    members = {"small": 255, "order": "rows", "buffers": 2}
    assert to_json(from_json(Mixed, members)) == members | {"padded": False}
    assert (value_from_text(Mixed, "buffers", " 2"), value_from_text(Mixed, "padded", "yes")) == (2, True)
    with pytest.raises(InputError, match="buffers should be 1 or 2"):
        value_from_text(Mixed, "buffers", "3")


def test_a_file_or_an_installed_package_adds_an_op_type(tilewright, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGIN.format(op="FromFile"))
    package = tmp_path / "site" / "theirs-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[tilewright.op_types]\ntheirs = theirs\n")
    (package.parent / "theirs.py").write_text(PLUGIN.format(op="FromPackage"))
    monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)
    listed = json.loads(tilewright("--plugin", "mine.py", "ops", "--json").stdout)["op_types"]
    assert {"FromFile", "FromPackage", "MatMulV3"} <= {info["op"] for info in listed}


def test_a_plugin_that_clashes_is_reported_at_its_line(tilewright, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN.format(op="MatMulV3"))
    message = tilewright("--plugin", "mine.py", "ops", status=1).stderr
    assert "mine.py, line 6" in message and "already registered" in message
