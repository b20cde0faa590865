"""The step protocol, and the dense slots that adapters read. Nothing here knows any task."""
