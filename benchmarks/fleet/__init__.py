"""A real site and real workers on loopback, for `faults.py` and `scaling.py`."""
