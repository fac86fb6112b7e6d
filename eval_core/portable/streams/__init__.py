"""Streams of events, joined into what would have come unstreamed."""
