"""Running K-means on prepared rows."""
