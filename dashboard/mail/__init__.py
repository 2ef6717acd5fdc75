"""Email: who gets it, what it says, and its sending."""
