"""Other tools' suites, tables and chat logs as cases. `conversion` leads the way, and each source has a module."""
