"""The default models: propose, then verify. `training.cascade` makes them."""
