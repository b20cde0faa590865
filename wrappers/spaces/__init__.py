"""Maps the protocol's specs, observations and actions to Gymnasium's spaces, and back."""
