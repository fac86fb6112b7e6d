"""One reader for each kind of file, from its text to `nodes`."""
