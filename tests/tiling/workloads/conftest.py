import pytest

from simulator import get_chip
from tiling.workloads import WorkloadOptions, read_upload


@pytest.fixture
def options():
    return WorkloadOptions(chip=get_chip("910B3"))


@pytest.fixture
def read():
    """Read text as an upload, with options by name."""

    def read_text(text, **given):
        data = text if isinstance(text, bytes) else text.encode()
        return read_upload(data, WorkloadOptions(**{"chip": get_chip("910B3")} | given))

    return read_text


@pytest.fixture
def profile():
    """The text of a kernel_details file, or with `summary` an op_summary, from (type, us, inputs, output)."""

    def write(*calls, summary=False, start=1000.0):
        names = "Name,Type,Start Time(us),Duration(us)"
        if summary:
            names = "Op Name,OP Type,Task Start Time(us),Task Duration(us)"
        lines = [f"{names},Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types"]
        for number, (op, duration, inputs, output, *rest) in enumerate(calls):
            types, formats, output_type = rest or ("DT_BF16;DT_BF16", "ND;ND", "DT_BF16")
            operands = f'"""{inputs}""",{types},{formats},"""{output}""",{output_type}'
            lines.append(f"call{number},{op},{start + number}\t,{duration},{operands}")
        return "\n".join(lines) + "\n"

    return write
