"""One `server` per run imports libraries and forks a `keeper` per concurrent trial.

A keeper forks each `host`, which imports the project's modules and runs trials, and cleans up after it.
"""
