"""Choose a kernel's bounds by timing the project's own program."""
