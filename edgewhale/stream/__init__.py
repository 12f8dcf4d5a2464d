"""The journal, the two sockets, and their client."""
