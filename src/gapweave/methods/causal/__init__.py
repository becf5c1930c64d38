"""The causal forms of the methods: a fill uses only its own and earlier rows, and what the fit learned."""
