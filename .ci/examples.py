"""Run the `sh` and `python` blocks of Markdown pages, each in a scratch folder with a copy of examples/.

A Python block whose first line is a comment such as `# swiglu.py` is kept under that name for later blocks.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\w+\.py)\n")
COMMANDS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable]}
SECONDS_PER_BLOCK = 600


def run_page(page: Path, folder: Path) -> bool:
    shutil.copytree(CHECKOUT / "examples", folder / "examples")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TILEWRIGHT_DB": f"sqlite:///{folder / 'registry.db'}",
        "UV_PROJECT": str(CHECKOUT),
        "UV_NO_SYNC": "1",
    }
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for language, code in blocks:
        # A kernel's errors and traces name its source lines, so Python runs from a file.
        file = named[1] if (named := FILE_NAME.match(code)) else "example.py"
        (folder / file).write_text(code, encoding="utf-8")
        command = [*COMMANDS[language], code if language == "sh" else file]
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=SECONDS_PER_BLOCK
        )
        if done.returncode:
            print(
                f"{page}: this block ended with status {done.returncode}:\n{code}\n{done.stdout}{done.stderr}"
            )
            return False
    print(f"{page}: {len(blocks)} blocks ran")
    return True


def main(pages: list[str]) -> int:
    failures = 0
    for page in pages:
        with tempfile.TemporaryDirectory() as folder:
            failures += not run_page(Path(page), Path(folder))
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
