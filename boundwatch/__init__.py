"""Boundwatch from Python: `scan`, `predict` and `check`. docs/python.md describes them.

Only the names in `__all__` are meant for programs. The other packages are the implementation.
"""

from boundwatch._api import check, predict, scan
from collectors.check import CheckResult
from collectors.errors import BoundwatchError
from collectors.kernels import Kernel
from collectors.predict import Prediction
from collectors.rules.findings import Finding

__all__ = ["BoundwatchError", "CheckResult", "Finding", "Kernel", "Prediction", "check", "predict", "scan"]
