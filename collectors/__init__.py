"""From a checkout to a report, and from two reports to findings. Needs no server."""

import importlib

# By name, since that package lies above this one. `workers` and `dashboard` get the aliases from here too.
importlib.import_module("compatibility.finder").install()
