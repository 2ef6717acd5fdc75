"""Django's settings for tests and for mypy: the real ones, in a throwaway home folder."""

import atexit
import os
import shutil
import tempfile

for _name in [
    name for name in os.environ if name.startswith("BOUNDWATCH_") and not name.startswith("BOUNDWATCH_TEST")
]:
    del os.environ[_name]
os.environ["BOUNDWATCH_HOME"] = tempfile.mkdtemp(prefix="boundwatch-tests-")
atexit.register(shutil.rmtree, os.environ["BOUNDWATCH_HOME"], ignore_errors=True)

from dashboard.site.settings import *  # noqa: E402, F403

if os.environ.get("BOUNDWATCH_TEST_POSTGRES"):  # tests/conftest.py starts it, and fills in its port
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": "site",
            "USER": "tester",
            "HOST": "127.0.0.1",
        }
    }
