"""Sound cards, pipes, files and a simulated sea, each as one stream of events."""
