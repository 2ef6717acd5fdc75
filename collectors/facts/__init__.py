"""The launches that a report holds: their shapes, their sites in the host code, and those that a run showed."""
