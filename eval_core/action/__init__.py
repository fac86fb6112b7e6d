"""The GitHub Action. With no inputs, it does the right thing for the event."""
