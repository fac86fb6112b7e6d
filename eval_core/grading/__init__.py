"""From a case and a trace, and nothing else, to a trial. `table.CHECKS` lists the checks."""
