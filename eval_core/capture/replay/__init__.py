"""Answering an agent from recordings of its model calls. See docs/replay.md."""
