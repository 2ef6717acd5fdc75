"""What a build node does: claim a job, check it out, isolate it, run the collectors, upload."""

import collectors  # noqa: F401  (it installs the aliases of released names)
