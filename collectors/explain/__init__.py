"""Which source lines take a kernel's registers."""
