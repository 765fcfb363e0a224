"""Models of any size, for scaling.py. Each function takes a size and gives the file's bytes."""
