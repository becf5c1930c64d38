"""The array type and the numerics that every layer above shares."""
