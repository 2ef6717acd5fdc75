"""Take the waived findings out of a SARIF file. Code scanning ignores `suppressions`, and would open alerts."""

import json
import sys
from pathlib import Path

file = Path(sys.argv[1])
log = json.loads(file.read_bytes())
for run in log["runs"]:
    run["results"] = [result for result in run["results"] if not result.get("suppressions")]
file.write_text(json.dumps(log, indent=2) + "\n")
