"""All that goes out is a row first, so an outage only delays it."""
