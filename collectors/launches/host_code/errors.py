"""Why host code is not followed to its end."""


class TooLarge(Exception):
    """Following it would take too long."""
