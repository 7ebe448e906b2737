"""The Python names that every later release keeps. Add to these lists with care, and never remove."""

import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PUBLIC = {
    "tilewright": "optimize shapes simulate tune",
    "tiling": """
        Default InputError OpInfo OpType Problem RegistryError Target Violation create_tiling describe_op
        int32 op_names register_op register_tiling to_json uint8 uint32 uint64""",
    "simulator": """
        VERSION CheckError Chip DeadlockError KernelError KernelWarning Launch Program TilewrightError Timing
        Constant execute get_chip load_chip prepare simulate""",
    "simulator.lang": """
        Buffer Symbols Value Variable View add barrier buffer cast ceil_div copy core_count core_id fill
        fixpipe gcd in_place input_tensor is_first is_last kernel loop maximum minimum mmad multiply otherwise
        output_tensor piece printf round_up scalar_work select signal stage task unrolled variable
        vector_cores wait when workspace array_symbol broadcast divide exp row_max row_sum subtract""",
    "simulator.lang.ascendc": """
        Copy DataCopy DataCopyPad DataCopySlices Fixpipe LoadData2D LoadData3D Nd2Nz Nz2Nd Slice""",
    "simulator.debug": """
        Handler Rectangle StageCall StageTime decode_printf printf_buffers run_hooks stage_times
        write_trace""",
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_public_names_are_these(name):
    module = importlib.import_module(name)
    assert sorted(module.__all__) == sorted(PUBLIC[name].split())
    assert [member for member in module.__all__ if not hasattr(module, member)] == []


def test_the_docs_and_examples_import_only_public_names():
    allowed = {*PUBLIC, *(f"{module}.{name}" for module, names in PUBLIC.items() for name in names.split())}
    imported = set()
    for file in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]:
        text = file.read_text(encoding="utf-8")
        imported.update(re.findall(r"^import ((?:app|tilewright|tiling|simulator)\S*)", text, re.MULTILINE))
        for module, names in re.findall(
            r"^from ((?:app|tilewright|tiling|simulator)\S*) import (.+)", text, re.MULTILINE
        ):
            imported.update(f"{module}.{name.split()[0]}" for name in names.split(","))
    assert "tiling.OpType" in imported
    assert imported - allowed == set()
