"""Records whole episodes from any environment that speaks the step protocol."""
