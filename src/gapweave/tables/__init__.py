"""Users' tables to arrays, and back."""
