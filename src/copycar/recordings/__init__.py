"""Reading, writing and editing recordings."""
