"""Remove what has grown old. A branch's commits, runs, changes and alerts are never removed."""
