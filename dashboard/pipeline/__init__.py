"""What changes a project: polling, claims, ingest, settling and the actions of maintainers."""
