"""A project's connection to its forge: making and testing it, its webhook, and the statuses and comments to write."""
