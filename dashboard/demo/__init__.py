"""A small repository in which a kernel creeps over a limit and is fixed, and a setting then breaks a second GPU."""
