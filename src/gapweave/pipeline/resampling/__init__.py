"""Put a table on the grid of ``step=``.

The gaps are filled first, on a working grid at the readings' own spacing, where the models can learn from them. Each
series then goes to the new step through its readings, at their true times, and those fills.
"""
