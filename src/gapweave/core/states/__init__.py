"""The model of a column of states: a Markov chain, steered by the calendar and the other columns."""
