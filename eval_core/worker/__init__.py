"""Where the project's code runs: under its own interpreter (3.9 or later), with the standard library alone.

One `server` per run imports libraries and forks a `keeper` per concurrent trial. A keeper forks each `host`, which
imports the project's modules and runs trials, and cleans up after it.
"""
