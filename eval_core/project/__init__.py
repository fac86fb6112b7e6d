"""The project on disk: its repository, its interpreter, its dependencies, and its other commits."""
