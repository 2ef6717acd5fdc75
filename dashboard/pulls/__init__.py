"""Pull requests and merge queue entries, each judged against its merge base."""
