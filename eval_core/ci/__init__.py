"""From a workflow's event to a mode and a baseline, for the action and for the command in a `run:` step."""
