"""Where the project's code runs: under its own interpreter (3.9 or later), with the standard library alone."""
