"""The colours of every picture. They stay apart for readers who confuse red and green."""

from gapweave.report.record import State

COLOURS = {State.OBSERVED: "#30363d", State.FILLED: "#1a6fd4", State.FORECAST: "#c96a00", State.EMPTY: "#c22a5c"}
NAMES = {State.OBSERVED: "observed", State.FILLED: "filled", State.FORECAST: "forecast", State.EMPTY: "not filled"}
SUSPECT_COLOUR, SUSPECT_NAME = "#8a3ffc", "suspect"
