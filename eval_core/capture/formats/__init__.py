"""The model APIs that we read."""
