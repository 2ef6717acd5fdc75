"""Find launches in the host code, by interpreting what the host compiler made of it."""
