"""`goldgate try`: one trial in the foreground, narrated, held against main, and perhaps saved as a case."""
