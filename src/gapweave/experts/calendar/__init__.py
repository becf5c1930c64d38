"""What the calendar and the drivers say about a column, however far it lies from its own readings."""
