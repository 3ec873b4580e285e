"""Where capmatrix keeps files, and how it writes them."""
