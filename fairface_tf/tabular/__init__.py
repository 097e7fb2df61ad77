"""Reading and writing tables, and the one parser of labels and missing values."""
