"""What every layer stands on: the environment, keys, encryption, logs and the start of Django."""
