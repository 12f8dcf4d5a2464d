"""What a watch acts on: alerts, coverage, tallies, position, evidence and satellite packets."""
