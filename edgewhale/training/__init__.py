"""Training and export of models. Only this package needs PyTorch."""
