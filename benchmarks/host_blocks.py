"""Compare the blocks that the host code gives with those that a GPU was seen to launch, and list the findings.

python -m benchmarks.host_blocks TRACES.csv PROJECT RESULT.json [DEVICE]

TRACES.csv is as for `benchmarks.simulated_blocks`, and may have no row for PROJECT. RESULT.json is the output of
`boundwatch check --no-gpu --json`.
"""

import json
import math
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from benchmarks.simulated_blocks import traced_blocks

Launches = list[dict[str, Any]]


def host_launches(document: dict[str, Any], device: str) -> dict[str, Launches]:
    """By each kernel's key, and by its name."""
    names = {kernel["key"]: kernel["name"] for kernel in document["kernels"]}
    launches: dict[str, Launches] = defaultdict(list)
    for build in document["builds"]:
        for standing in (it for it in build["standings"] if it["device"] == device):
            for name in {standing["key"], names[standing["key"]]}:
                launches[name] += [it for it in standing["launches"] if it["source"] == "host code"]
    return launches


def outcome(traced: str, launches: Launches) -> str:
    """The best that the host code says of one traced block."""
    block = [int(axis) for axis in traced.split("x")]
    known = [it for it in launches if it["block"]]
    same = [it for it in known if it["block"] == block]
    larger = [it for it in known if it["is_largest"] and math.prod(it["block"]) >= math.prod(block)]
    if any(not it["doubt"] for it in same):
        return "can fail"
    if any(not it["doubt"] for it in larger):
        return "can fail, as one up to a largest block"
    if same or larger:
        return "only warns"
    if len(known) < len(launches):
        return "block unknown"
    return "other blocks only" if launches else "no site"


def main(traces: str, project: str, result: str, device: str = "h100") -> None:
    document = json.loads(Path(result).read_bytes())
    launches, counts = host_launches(document, device), Counter[str]()
    for kernel, blocks in traced_blocks(Path(traces), project).items():
        worst = max(outcome(block, launches[kernel]) for block in blocks)
        counts[worst] += 1
        if worst != "can fail":
            print(f"{kernel[:100]}, traced {' and '.join(blocks)}: {worst}")
    for name, count in counts.most_common():
        print(f"{count} of {counts.total()} traced kernels: {name}")
    findings = Counter((it["severity"], it["rule"]) for it in document["findings"])
    for (severity, rule), count in sorted(findings.items()):
        print(f"{count} {severity} {rule}")


if __name__ == "__main__":
    main(*sys.argv[1:])
