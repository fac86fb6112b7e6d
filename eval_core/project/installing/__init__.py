"""From a project's manifests and locks to an environment that has its dependencies."""
