"""The default method, as one recipe for each task: which experts the ensemble gets, and what is done around it."""
