"""Our own use of a model."""
