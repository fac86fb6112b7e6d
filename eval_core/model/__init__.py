"""Frozen values, and the versioned JSON that stores them."""
