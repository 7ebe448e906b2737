import json
from itertools import permutations

import pytest

from tests.tiling.banks.samples import COLLIDING, CONV, NAME, OTHER, PLACE, SQUARE, bank_file, line
from tiling.banks import bank_files, parse_bank, read_bank
from tiling.deliver import diff_banks, merge_banks, write_merge
from tiling.errors import InputError

FOR_B2 = NAME.replace("B3_20", "B2_24")


def bank(*lines, name=NAME):
    return parse_bank("\n".join(lines).encode(), name)


def lines_of(merge):
    return [record.text for merged in merge.banks for record in merged.records]


def test_diff_compares_by_key_and_ignores_the_spelling():
    respelled = json.dumps(json.loads(line(OTHER)) | {"id": 1}, sort_keys=True)
    old, new = bank(line(), line(OTHER), CONV), bank(respelled, line(COLLIDING[0]), line(usedCoreNum=16))
    diff = diff_banks(old, new)
    assert ([d.op for d in diff.removed], [d.problem for d in diff.added]) == (["Conv3D"], [COLLIDING[0]])
    assert [(d.problem, d.fields) for d in diff.changed] == [(SQUARE, {"usedCoreNum": (20, 16)})]
    assert diff.same == 1


@pytest.mark.parametrize(
    ("winner", "loser", "reason"),
    [
        (line(usedCoreNum=2), line(usedCoreNum=21), "it is legal"),
        (line(), line(usedCoreNum=2), "it simulates faster"),
        (line(COLLIDING[1]), line(COLLIDING[0]), "it is the larger problem"),
        (CONV, CONV.replace("1.50", "2"), "first in text order"),
    ],
    ids=["legal", "faster", "collision", "unknown op type"],
)
def test_a_conflict_is_settled_alike_in_any_order(winner, loser, reason):
    banks = [bank(winner, line(OTHER)), bank(loser), bank(json.dumps(json.loads(line(OTHER))), loser)]
    merges = [merge_banks(order) for order in permutations(banks)]
    assert all(lines_of(merge) == lines_of(merges[0]) for merge in merges)
    assert winner in lines_of(merges[0]) and len(lines_of(merges[0])) == 2
    (conflict,) = merges[0].conflicts
    assert reason in conflict.reason


@pytest.mark.parametrize("other", [FOR_B2, NAME.replace("_20_", "_16_")])
def test_banks_of_different_chips_are_refused(other):
    with pytest.raises(InputError, match="different chips"):
        merge_banks([bank(line()), bank(line(), name=other)])
    with pytest.raises(InputError, match="different chips"):
        diff_banks(bank(line()), bank(line(), name=other))


def test_a_merge_is_not_written_under_another_chips_name(tmp_path):
    with pytest.raises(InputError, match=r"CANN would load .* on Ascend910B2"):
        write_merge(merge_banks([bank(line())]), tmp_path / FOR_B2)


def test_a_merge_says_what_it_did_to_the_file_that_was_there(tmp_path):
    path = bank_file((tmp_path / PLACE).parent, line(usedCoreNum=2), line(OTHER))
    merge = merge_banks([bank(line()), bank(CONV, name=NAME.replace("MatMulV3", "Conv3D"))])
    assert list(write_merge(merge, tmp_path).values()) == [1, 2]
    assert path.read_text() == f"{line(OTHER)}\n{line()}\n"
    assert [note.split()[0] for note in merge.notes] == ["Kept", "Replaced"]


def test_merging_a_vendor_bank_with_itself_keeps_every_line_but_the_illegal_ones(reference_data):
    for path in bank_files([reference_data / "banks"]):
        vendor = read_bank(path)
        merge = merge_banks([vendor, vendor])
        flaws = "K is unaligned", "db_l0c = 2", "k_dim must be 1"
        assert all(any(flaw in item.reason for flaw in flaws) for _, item in merge.left_out)
        lines = [*lines_of(merge), *{record.text for record, _ in merge.left_out}]
        assert (sorted(lines), merge.conflicts) == (sorted(vendor.text().splitlines()), [])
