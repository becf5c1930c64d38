"""Bias and coverage of totals, and the stated errors of a register, on a table with a dated index.

python benchmarks/totals.py TABLE.parquet COLUMN... [--register]

The rows are cut into outages of 3 to 100 rows, which are dealt to five rounds. Each round hides its outages in one
column, so that every reading is hidden once. With --register the column is added up to a register, which shows
thousandths of its mean and is filled alone.
"""

import argparse

import numpy as np
import pandas as pd

import gapweave as gw

ROUNDS, LENGTHS = 5, (3, 8, 20, 48, 100)
# A further draw falls between the third least and the third greatest of these with a probability of 90%.
DRAWS = 59


def outages(rows):
    lengths = np.random.default_rng(0).choice(LENGTHS, rows)
    dealt = np.repeat(np.arange(rows) % ROUNDS, lengths)[:rows]
    return [dealt == number for number in range(ROUNDS)]


def totals(table, column):
    """Return the bias of the total, and how often the intervals of days and of months hold the hidden readings' sum."""
    estimated, held = 0.0, {"D": [], "M": []}
    for hidden in outages(len(table)):
        gappy, scored = table.assign(**{column: table[column].mask(hidden)}), hidden & table[column].notna()
        result = gw.reconstruct(gappy, columns=column, estimate="mean")
        estimated += result.data[column][scored].sum()
        errors = pd.concat([each[column] - table[column] for each in result.draws(DRAWS)], axis=1)[scored]
        for period, found in held.items():
            ends = np.sort(errors.groupby(errors.index.to_period(period)).sum().round(9), axis=1)
            found += list((ends[:, 2] <= 0) & (ends[:, -3] >= 0))
    coverage = (f"{np.mean(each):.0%} of {len(each)}" for each in held.values())
    return f"{estimated / table[column].sum() - 1:+.1%}", *coverage


def register(table, column):
    """Return how often a register's 90% intervals hold it, and its stated error over the real one."""
    amounts = table[column].clip(lower=0)
    truth, held, stated, real = (1000 * amounts / amounts.mean()).round().cumsum().rename("register"), [], 0.0, 0.0
    for hidden in outages(len(table)):
        result = gw.reconstruct(truth.mask(hidden))
        held += list(truth.between(*result.interval(0.9))[hidden])
        stated += result.expected_mae * hidden.sum()
        real += (result.data - truth).abs().sum()
    return f"{np.mean(held):.0%}", f"{stated / real:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("columns", nargs="+")
    parser.add_argument("--register", action="store_true")
    options = parser.parse_args()
    table = pd.read_parquet(options.table)
    figures = ("Covered", "Stated over real error") if options.register else ("Bias", "Days covered", "Months covered")
    print("| Column |", " | ".join(figures), "|\n|---" + "|---" * len(figures) + "|")
    for column in options.columns:
        print(f"| {column} |", " | ".join((register if options.register else totals)(table, column)), "|", flush=True)


if __name__ == "__main__":
    main()
