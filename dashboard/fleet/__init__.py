"""The workers, as they describe themselves."""
