"""Judging a trace. `table.CHECKS` lists every check."""
