"""The base commit beside this change: making it ready, running it, and whether it may clear the change."""
