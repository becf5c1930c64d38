"""The default method: experts, blended and corrected on practice gaps."""
