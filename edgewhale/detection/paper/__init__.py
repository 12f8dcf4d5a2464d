"""The two papers' models, which judge a block at a time. `training.paper` makes them."""
