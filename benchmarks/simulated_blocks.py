"""Compare the blocks of a simulation with those that a GPU was seen to launch.

python -m benchmarks.simulated_blocks TRACES.csv PROJECT RESULT.json [DEVICE]

TRACES.csv has the columns project, kernel, block (as 32x8x1) and largest_dynamic_shared. RESULT.json is the output of
`boundwatch check --no-gpu --simulate --json` for the project whose name starts with PROJECT.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

Blocks = dict[str, dict[str, int]]  # by kernel and block, the most dynamic shared memory


def traced_blocks(traces: Path, project: str) -> Blocks:
    blocks: Blocks = defaultdict(dict)
    with traces.open(newline="") as file:
        for row in (it for it in csv.DictReader(file) if it["project"].startswith(project)):
            blocks[row["kernel"]][row["block"]] = int(row["largest_dynamic_shared"])
    return blocks


def simulated_blocks(result: Path, device: str) -> Blocks:
    document = json.loads(result.read_bytes())
    # Namesakes are told apart in the table of traces as in a report, unless only their names are given.
    names = {kernel["key"]: kernel["name"] for kernel in document["kernels"]}
    blocks: Blocks = defaultdict(dict)
    standings = (it for build in document["builds"] for it in build["standings"] if it["device"] == device)
    for standing in standings:
        for launch in (it for it in standing["launches"] if it["source"] == "simulation" and not it["error"]):
            block = "x".join(map(str, launch["block"]))
            for own in (blocks[standing["key"]], blocks[names[standing["key"]]]):
                own[block] = max(own.get(block, 0), launch["dynamic_shared"])
    return blocks


def main(traces: str, project: str, result: str, device: str = "h100") -> None:
    traced, simulated = traced_blocks(Path(traces), project), simulated_blocks(Path(result), device)
    covered = [it for it, blocks in traced.items() if blocks.keys() <= simulated[it].keys()]
    for kernel in (it for it in traced if it not in covered):
        print(f"{kernel}: traced {sorted(traced[kernel])}, simulated {sorted(simulated[kernel])}")
    print(f"Every traced block was simulated for {len(covered)} of {len(traced)} kernels.")
    print(f"No other block was, for {sum(traced[it].keys() == simulated[it].keys() for it in covered)}.")
    print(f"The most shared memory is the same too for {sum(traced[it] == simulated[it] for it in covered)}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
