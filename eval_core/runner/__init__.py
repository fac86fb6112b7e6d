"""Running trials in workers. Each gives back one whole `Trace`."""
