import codecs
import json
from collections import Counter

import pytest

from simulator.chips import get_chip
from tests.tiling.banks.samples import COLLIDING, CONV, NAME, OTHER, bank_file, line
from tiling.banks import bank_files, parse_bank, read_bank
from tiling.deliver import check_bank
from tiling.errors import InputError


def found(path, **options):
    report = check_bank(path, **{"rescore": False} | options)
    return [(finding.severity, finding.rule, finding.line) for finding in report.findings]


def edited(part, **changes):
    members = json.loads(line(OTHER))
    edits = members[part] if part else members
    edits.update(changes)
    for name in [name for name, value in changes.items() if value is None]:
        del edits[name]
    return json.dumps(members)


@pytest.mark.parametrize(
    ("second", "severity", "rule"),
    [
        ("", "error", "blank-line"),
        ("# tuned on Monday", "error", "unreadable"),
        (line(OTHER)[:-9], "error", "unreadable"),
        ("[" * 5000, "error", "unreadable"),
        (edited("", version=None), "error", "unreadable"),
        (edited("info_dict", batch_a1=None), "error", "unreadable"),
        (edited("info_dict", bias_flag=0), "error", "unreadable"),
        (edited("knowledge", baseM=None), "error", "fields"),
        (edited("knowledge", baseM="128"), "error", "fields"),
        (edited("knowledge", singleCoreK=64), "error", "whole-k"),
        (edited("knowledge", comment="mine"), "warning", "extra-fields"),
        (edited("info_dict", m=60), "warning", "dead-key"),
        (edited("info_dict", batch_a1=2), "warning", "unmodelled-key"),
        (edited("", id=1), "warning", "id"),
        (edited("", id=2**33), "warning", "id-range"),
        (edited("", id=json.loads(line())["id"]), "warning", "shared-id"),
        (line(baseM=64), "error", "duplicate-key"),
        (CONV, "warning", "op"),
    ],
    ids=lambda value: value[:16],
)
def test_a_flaw_is_found_on_its_line(tmp_path, second, severity, rule):
    assert (severity, rule, 2) in found(bank_file(tmp_path, line(), second))


def test_flaws_of_the_whole_file(tmp_path):
    path = bank_file(tmp_path, line())
    assert found(path) == []
    assert found(path, chip=get_chip("910B2")) == [("error", "chip", None)]
    path.write_bytes(codecs.BOM_UTF8 + f"{line()}\r\n{line(OTHER, baseM=64)}".encode())
    path.chmod(0o444)
    assert {rule for _, rule, _ in found(path)} == {"read-only", "bom", "line-endings", "final-newline"}
    assert found(bank_file(tmp_path / "empty", "{}")) == [("note", "empty", None)]
    clash = found(bank_file(tmp_path / "clash", *map(line, COLLIDING)))
    assert clash == [("error", "collision", 2), ("warning", "batch-hazard", 2)]
    assert found(tmp_path / "absent.json") == [("error", "unreadable", None)]


def test_legality_needs_a_modelled_chip(tmp_path):
    illegal = line(usedCoreNum=21)
    assert found(bank_file(tmp_path, illegal, name=NAME.replace("910B3", "310P3"))) == []
    renamed = bank_file(tmp_path, illegal, name="copy.json")
    assert found(renamed) == [("warning", "file-name", None)]
    assert ("error", "cores", 1) in found(renamed, chip=get_chip("910B3"))


def test_a_record_slower_than_the_default_is_stale(tmp_path):
    report = check_bank(bank_file(tmp_path, line(), line(OTHER, usedCoreNum=1)))
    assert [score.stale for score in report.scores] == [False, True]
    assert report.scores[0].speedup == pytest.approx(1)
    assert [finding.rule for finding in report.findings] == ["stale"]


def test_a_rewrite_never_drops_a_line_that_it_cannot_read():
    with pytest.raises(InputError, match=r"b\.json, line 2: not a whole JSON object"):
        parse_bank(f"{line()}\n{{".encode(), "b.json")
    with pytest.raises(InputError, match="not UTF-8"):
        parse_bank(line().encode("utf-16"), "b.json")


def test_the_vendors_banks_show_their_known_flaws_and_no_other_error(reference_data):
    reports = [check_bank(path, rescore=False) for path in bank_files([reference_data / "banks"])]
    matmul = [report for report in reports if report.op == "MatMulV3"]
    rules = Counter(finding.rule for report in matmul for finding in report.findings)
    assert sum(report.records for report in matmul) == 923
    known = {"id": 86, "id-range": 4, "shared-id": 7, "dead-key": 20, "final-newline": 13, "l0c-ignored": 7}
    assert {rule: rules[rule] for rule in known} == known
    # All but the dead keys and the records for the 310P.
    assert sum(report.checked_for_legality for report in matmul) == 894
    assert sum(report.checked_for_legality for report in reports) == 894 + 984
    errors = Counter(f.rule for report in reports for f in report.findings if f.severity == "error")
    assert errors == {"whole-k": 2, "l0c-buffers": 8, "grid": 4}


def test_rewriting_a_vendor_bank_loses_nothing(reference_data):
    for path in bank_files([reference_data / "banks"]):
        assert read_bank(path).text().splitlines() == path.read_text(encoding="utf-8-sig").splitlines()
