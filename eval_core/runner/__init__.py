"""Running trials in workers, and turning what comes back into results that are safe to publish."""
