"""Finding the time of each row, and the grid that the rows lie on."""
