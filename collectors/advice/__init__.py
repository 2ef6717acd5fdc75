"""What clears a finding: candidates that were compiled, and patches that a rebuild has proven."""
