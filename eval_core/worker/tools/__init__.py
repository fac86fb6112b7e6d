"""Tracking and mocking a Python agent's tools."""
