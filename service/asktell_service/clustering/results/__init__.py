"""What is made of fitted centres: labels, profiles, the map and predictions."""
