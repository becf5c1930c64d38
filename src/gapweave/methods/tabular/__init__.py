"""Baselines that treat rows as independent samples, and so ignore time and groups."""
