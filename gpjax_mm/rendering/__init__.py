"""Camera, rasteriser and light."""
