"""The command with which a project's CI uploads its reports."""

from dashboard.models.projects import Project
from workers.site_url import site_url


def upload_command(project: Project) -> str:
    """A checkout does not have the config that is kept in the settings, so the command carries it."""
    command = f"boundwatch check --upload {site_url()}{project.get_absolute_url()}"
    tip = project.main_branch.tip()
    if not project.config or (tip and tip.has_own_config):
        return command
    end = "CONFIG"
    while end in project.config:
        end += "_END"
    lines = ("config=$(mktemp)", f"cat > \"$config\" <<'{end}'", project.config.strip(), end)
    return "\n".join([*lines, f'{command} --config "$config"'])
