"""Holds the rule that the trace read against another: a method, some figures, or a baseline."""
