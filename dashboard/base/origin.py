"""A project's repository, as it answers without a fetch."""

from collectors.checkouts.mirror import Mirror


class Origin(Mirror):
    def branch_names(self) -> list[str]:
        lines = self._remote("ls-remote", ["--heads"]).split("\n")
        return [line.partition("\trefs/heads/")[2] for line in lines if line]
