"""The Django site: projects, jobs, history, alerts, mail, pages and API."""

import collectors  # noqa: F401  (it installs the aliases of released names)
