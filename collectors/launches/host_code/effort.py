"""How much solving the run from one function may still have. It counts terms, so every machine gives the same."""

_THOROUGH, _MOST = 150_000, 400_000


class Effort:
    def __init__(self) -> None:
        self.spent = 0

    @property
    def is_short(self) -> bool:
        """Only what is quickly found or refuted is then decided."""
        return self.spent > _THOROUGH

    @property
    def is_used_up(self) -> bool:
        """Only the constants of a launch are then taken."""
        return self.spent > _MOST
