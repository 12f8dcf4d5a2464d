"""The live detector: threads that carry audio from the sources to the two sockets."""
