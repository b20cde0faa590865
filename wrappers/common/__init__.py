"""What several adapters, or their callers, share: base classes, options and the rollout loop."""
