"""Detection over recordings: joined files, shards, workers, resuming, and the tables written."""
