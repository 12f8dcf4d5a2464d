"""The vocabulary of the two sockets, as pydantic models. `docs/protocol.md` has it in prose."""
