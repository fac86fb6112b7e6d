"""Talking to GitHub. It knows nothing of suites or reports: it receives finished strings and bytes."""
