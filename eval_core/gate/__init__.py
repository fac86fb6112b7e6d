"""The gate, all pure: `compare` attaches a baseline to a run, `plan` asks for trials, and `decide` gives the report.

docs/verdict.md explains the rules.
"""
