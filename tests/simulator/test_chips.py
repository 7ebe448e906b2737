from dataclasses import replace

import pytest

from simulator.chips import chip_file_text, get_chip, load_chip
from simulator.errors import ChipError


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
