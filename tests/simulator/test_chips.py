from dataclasses import replace
from pathlib import Path

import pytest

import tiling
from simulator import Constant, simulate
from simulator import lang as tw
from simulator.chips import chip_file_text, constants, get_chip, load_chip
from simulator.errors import ChipError
from tests.simulator.kernels import launch


def test_a_chip_file_keeps_constants_and_hardware(tmp_path):
    chip = replace(get_chip("910B4"), memory_gb_per_s=1250).with_constants({"miss_cycles": 1.5})
    (tmp_path / "chip.toml").write_text(chip_file_text(chip))
    assert load_chip(tmp_path / "chip.toml") == chip
    assert chip.fingerprint != get_chip("910B4").fingerprint


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[constants]\nlaunch_us = 3", "must name the chip"),
        ('base = "310P3"', "not modelled"),
        ('base = "910B3"\n[constants]\nlunch_us = 3', "lunch_us is unknown"),
        ('base = "910B3"\n[constants]\nlaunch_us = -1', "positive number"),
        ('base = "910B3"\nconstants.launch_us = true', "positive number"),
        ('base = "910B3"\nlaunch_us = 3', "launch_us is not base, hardware or constants"),
        ('base = "910B3"\n[constant]\nlaunch_us = 3', "constant is not base, hardware or constants"),
        ('base = "Ascend910B"', "is a family whose members differ: name one of 910B1, 910B2"),
        ('base = "910B3"\nconstants.launch_us = { value = 3, uncertanty = 1 }', "the key uncertanty"),
        ('base = "910B3"\nhardware.l2_bytes = 192', "over 64 times off"),
        ("base = ", "chip file"),
    ],
)
def test_a_bad_chip_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "chip.toml").write_text(text)
    with pytest.raises(ChipError, match=cause):
        load_chip(tmp_path / "chip.toml")


def test_perturbed_chips_move_every_fitted_constant_both_ways():
    chip = get_chip("910B3")
    for constant in chip.constants:
        moves = [other.constant(constant.name) - constant.value for other in chip.perturbed()]
        assert (sum(move > 0 for move in moves), sum(move < 0 for move in moves)) == (
            4 * constant.fitted,
        ) * 2


OWN = Constant("own_cycles", 900, "cycles", "a test", uncertainty=0.2)
OTHER = Constant("another_cycles", 50, "cycles", "a test", uncertainty=0.5)


@pytest.fixture
def declared(monkeypatch):
    tiling.op_names()
    monkeypatch.setattr(constants, "_declared", dict(constants.declared_constants()))
    constants.declare_constants([OWN])


def test_an_op_types_constant_is_timed_and_a_chip_file_overrides_it(declared, tmp_path):
    (tmp_path / "chip.toml").write_text('base = "910B3"\nconstants.own_cycles = 1800')
    shipped, own = get_chip("910B3"), load_chip(tmp_path / "chip.toml")
    timings = [simulate(launch(lambda s: tw.scalar_work("own_cycles")), chip) for chip in (shipped, own)]
    assert [timing.time_us - timing.launch_us for timing in timings] == pytest.approx([0.5, 1.0])
    assert own.fingerprint_for([OWN]) != shipped.fingerprint_for([OWN])
    assert own.fingerprint_for([]) == shipped.fingerprint_for([])
    (tmp_path / "again.toml").write_text(chip_file_text(own))
    assert load_chip(tmp_path / "again.toml") == own


def test_a_new_constant_neither_stales_nor_rejudges_another_op_type(declared):
    def as_seen():
        chip, names = get_chip("910B3"), [OWN.name, *constants.constant_names()]
        return chip.fingerprint_for([OWN]), [
            [way.constant(name) for name in names] for way in chip.perturbed()
        ]

    before = as_seen()
    constants.declare_constants([OTHER])
    assert as_seen() == before
    assert len({way.constant(OTHER.name) for way in get_chip("910B3").perturbed()}) == 2


@pytest.mark.parametrize("name", ["own_cycles", "launch_us"])
def test_a_constants_name_cannot_be_taken_twice(declared, name):
    with pytest.raises(ChipError, match=f"already another constant named {name}"):
        constants.declare_constants([replace(OTHER, name=name)])


def test_a_released_chip_file_loads_and_its_kernel_costs_apply():
    chip = load_chip(Path(__file__).with_name("released_chip.toml"))
    assert (chip.constant("library_load_cycles"), chip.constant("miss_cycles")) == (277.0, 7.6)
