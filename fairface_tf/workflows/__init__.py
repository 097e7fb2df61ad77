"""What the command-line steps do, as library calls that tie the other parts together."""
