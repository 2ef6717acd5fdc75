"""Run the project's own program against a stand-in for a GPU, and record what it launches."""

# One run, and three more where a refusal may follow from results that were never computed.
MAX_RUNS_PER_DEVICE = 4
