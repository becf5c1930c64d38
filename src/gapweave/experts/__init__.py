"""The experts of the default method, one kind of model a file or folder. ``ensemble/expert.py`` has their interface."""
