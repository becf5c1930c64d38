"""Drivers: the columns of the tables in ``using=``, which inform a fill and are themselves never filled."""
