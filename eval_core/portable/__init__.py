"""What both goldgate and its workers need. It runs on Python 3.9, with the standard library alone."""
