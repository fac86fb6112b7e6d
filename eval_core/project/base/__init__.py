"""A copy of the base commit that runs as it would in its own checkout, with none of the change's code."""
