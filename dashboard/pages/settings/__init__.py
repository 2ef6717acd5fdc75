"""The tabs of a project's settings."""
