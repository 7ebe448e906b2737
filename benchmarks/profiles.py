"""How reading a profile scales with its rows.

python benchmarks/profiles.py [ROWS]    the larger profile's size, a million unless given
"""

import sys
import tempfile
from pathlib import Path

from harness import TILEWRIGHT, run, state

#: As wide as a real kernel_details.csv.
HEADER = (
    "Name,Type,Start Time(us),Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,"
    "Output Data Types" + "".join(f",counter {number}" for number in range(37))
)


def write_profile(path, rows, distinct):
    """Every row is a matmul, which costs the reader most."""
    with path.open("w") as file:
        print(HEADER, file=file)
        for row in range(rows):
            m = 1 + row % distinct
            operands = f'"""{m},1024;4096,1024""",DT_BF16;DT_BF16,ND;ND,"""{m},4096""",DT_BF16'
            times = f"{1.7e15 + 200 * row:.3f}\t,{160 + row % 997 / 100:.3f}"
            print(f"aclnnMatmul_MatMulV3,MatMulV3,{times},{operands}" + ",12.345" * 37, file=file)


def read(rows, distinct):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel_details.csv")
        write_profile(path, rows, distinct)
        return run([*TILEWRIGHT, "shapes", path])


def main(rows):
    tenth, whole = read(rows // 10, 500), read(rows, 500)
    detail = f"{tenth.cpu_seconds:.1f} s, and {whole.cpu_seconds:.1f} s for {rows:,} rows"
    state("ten times the rows: CPU time", whole.cpu_seconds / tenth.cpu_seconds, at_most=11, detail=detail)
    state("peak memory with 500 distinct shapes, MB", whole.megabytes, at_most=300)
    varied = read(rows, 99_000)
    detail = f"{varied.cpu_seconds:.1f} s"
    state("peak memory with up to 99,000 distinct shapes, MB", varied.megabytes, at_most=300, detail=detail)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
