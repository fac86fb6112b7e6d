"""The gate, in this process: tables of small runs, and snapshots of what people read."""
