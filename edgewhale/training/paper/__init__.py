"""The systems of Vickers et al. (denoise, then classify) and Thomas et al. (an R-CNN)."""
