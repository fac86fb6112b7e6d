"""Reading what an agent returns. Frameworks are recognised by shape, never imported."""
