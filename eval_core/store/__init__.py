"""What outlasts a run: reports, whole traces and the folder that holds them, all free of secrets."""
