from typing import Literal, NamedTuple

from collectors.checkouts.git import without_credentials
from collectors.wording import printable

Level = Literal["ok", "warn", "fail"]


class Diagnosis(NamedTuple):
    level: Level
    part: str
    found: str
    remedy: str = ""  # each warning and failure has one, unless `found` already says what to do

    def __str__(self) -> str:
        text = f"{' '.join(self.found.split()).rstrip('.')}. {self.remedy}".strip()
        return f"{self.level:<4}  {self.part:<10}  {printable(without_credentials(text))}"
