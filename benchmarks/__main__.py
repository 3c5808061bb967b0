"""python -m benchmarks [--repeats N] [WORKLOAD…]"""

import argparse
from pathlib import Path

from benchmarks import archives, other_commands, real_work, rules, steps
from benchmarks.harness import HEADING, Setting

WORKLOADS = {
    workload.__name__: workload
    for workload in (
        steps.ten_thousand,
        steps.one_thousand,
        real_work.variants,
        real_work.large_input,
        archives.large_files,
        archives.small_files,
        archives.cache_sweep,
        real_work.start_up,
        steps.scaling,
        other_commands.small_and_large,
        other_commands.odd_shapes,
        rules.comparison_rules,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default, all")
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="needs about 15 GiB")
arguments = parser.parse_args()
if unknown := set(arguments.workloads) - WORKLOADS.keys():
    parser.error(f"no workload {min(unknown)}")

setting = Setting(arguments.folder.resolve(), arguments.repeats)
print(HEADING, flush=True)
for name in arguments.workloads or WORKLOADS:
    for row in WORKLOADS[name](setting):
        print(row, flush=True)
    setting.clear()
