"""The default forecaster: experts that read only the past, blended and corrected by practice on past origins."""
