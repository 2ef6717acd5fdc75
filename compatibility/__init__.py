"""Keeps the names of earlier releases working. Nothing else imports this package.

`aliases.py` is the table. The other modules hold what only a released name still needs.
"""
