"""The daemon's TOML file, as checked models."""
