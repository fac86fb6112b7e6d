"""Seeing an agent's model calls first-hand, through a proxy on loopback. See docs/capture.md."""
