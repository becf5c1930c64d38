"""The neural methods. Only this package imports torch, and only once a network is trained or run."""
