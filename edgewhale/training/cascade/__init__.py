"""Training the propose-then-verify models."""
