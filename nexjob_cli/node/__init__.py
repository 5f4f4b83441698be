"""What a node decides and records: the tick and its chores. No threads."""
