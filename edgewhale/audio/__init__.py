"""Sources of audio, resampling, the ring buffer and the sample clock."""
