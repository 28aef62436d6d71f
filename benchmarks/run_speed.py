"""Whole runs beside another checkout: python benchmarks/run_speed.py OTHER_CHECKOUT [REPEATS]

Both run the demo, and the other checkout's analyses/leuven.toml, which needs the public data. Each package is
copied and compiled first, as an installed one is. Times are processor seconds of the whole command, on one
thread, the least of the repeats.
"""

import compileall
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]


def installed(checkout, folder):
    shutil.copytree(checkout / "cogfit", folder / "cogfit", ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(folder, quiet=1)
    return folder


def seconds(package, arguments, out):
    settings = os.environ | {"PYTHONPATH": str(package), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "cogfit", *arguments, "--out", out]
    subprocess.run(command, cwd=package, env=settings, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(other, repeats=1):
    other = Path(other).resolve()
    print(
        "| command | other (s) | this (s) | share | unchanged rerun (s) | share |\n|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        theirs, ours = installed(other, Path(scratch, "other")), installed(HERE, Path(scratch, "this"))
        for name, arguments in {"demo": ["demo"], "Leuven": ["run", other / "analyses/leuven.toml"]}.items():
            times = [
                [seconds(package, arguments, f"{name}-{repeat}") for package in (theirs, ours, ours)]
                for repeat in range(int(repeats))
            ]
            old, new, again = map(min, zip(*times, strict=True))
            print(
                f"| {name} | {old:.1f} | {new:.1f} | {new / old:.0%} | {again:.1f} | {again / new:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
