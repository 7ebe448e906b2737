"""What a command costs before it does any work.

python benchmarks/startup.py
"""

import re
import sys
import tempfile

from harness import TILEWRIGHT, run, state

HEAVY = {"numba", "optuna", "fastapi", "sqlalchemy"}


def main():
    trace = run([*TILEWRIGHT, "--help"], PYTHONPROFILEIMPORTTIME="1").stderr
    heavy = HEAVY & set(re.findall(r"\| +(\w+)$", trace, re.MULTILINE))
    state("heavy packages that --help imports", len(heavy), at_most=0, detail=", ".join(sorted(heavy)))

    simulate = [*TILEWRIGHT, "simulate", "4096x4096x4096", "--chip", "910B3"]
    run(simulate)
    pairs = [(run(simulate).seconds, run([sys.executable, "-c", "import numba"]).seconds) for _ in range(15)]
    ours, numba = map(min, zip(*pairs, strict=True))
    detail = f"{ours:.2f} s against {numba:.2f} s"
    state("a second simulate, in times `import numba`", ours / numba, at_most=3, detail=detail)

    tune = [*TILEWRIGHT, "tune", "512x512x512", "768x768x768", "--chip", "910B3", "--workers", "2"]
    with tempfile.TemporaryDirectory() as cache:
        first, second = run(tune, NUMBA_CACHE_DIR=cache), run(tune, NUMBA_CACHE_DIR=cache)
    messages = (first.stderr + second.stderr).count("Compiling")
    print(
        f"two runs on two workers from an empty cache: {first.cpu_seconds:.0f} s and "
        f"{second.cpu_seconds:.1f} s of CPU, {messages} message about compiling"
    )


if __name__ == "__main__":
    main()
