"""From what the command, the API or the action asks for to a report and its traces."""
