"""What a user of desktop Slicer waits for: on the demo thorax, on a crop of the full study, and on all of it.

python -m Testing.benchmarks.slicer_scene SLICER_EXECUTABLE FULL_STUDY_DIR

Each input has a Slicer of its own, so that first clicks and peak memory are true. The steps are in slicer_steps.py.
"""

import argparse
from pathlib import Path

from Testing.desktop.run import MODULE, run_in_slicer

INPUTS = ("thorax", "crop", "full")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slicer", help="the Slicer executable")
    parser.add_argument("study", type=Path, help="what full_study.py wrote")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--module", type=Path, default=MODULE, help="the module's folder")
    parser.add_argument("--cpu", action="store_true", help="CPU time in place of the clock's, for a busy machine")
    arguments = parser.parse_args()
    columns = {}
    for name in arguments.inputs:
        order = {"input": name, "study": str(arguments.study.resolve()), "cpu": arguments.cpu}
        steps = Path(__file__).with_name("slicer_steps.py")
        columns[name], _status = run_in_slicer(arguments.slicer, steps, order, arguments.module)
        if columns[name] is None:
            raise SystemExit(f"Slicer did not finish the steps on {name}.")
    print(f"| | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for step in max(columns.values(), key=len):
        print(f"| {step} | {' | '.join(figure(column.get(step)) for column in columns.values())} |")


def figure(value):
    return "" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
