"""The operator's web page, served by a process that is only a client of its nodes."""
