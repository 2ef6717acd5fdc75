"""One file that holds a whole site, for either database. `archive.py` describes it."""
