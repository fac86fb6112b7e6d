"""Under `goldgate try` this folder is on the PYTHONPATH of all that the agent starts, so it holds one module only."""
