"""File formats: a file becomes a table, and the filled table goes back into the file it came from."""
