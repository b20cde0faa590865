"""The probes: tiny games in which one fault changes what is learned, and their judging."""
