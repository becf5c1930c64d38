"""Faults that screening misses or invents, beside rule-based peers at their best settings. Needs ioos_qc and saqc.

python benchmarks/screening.py [TABLE.parquet ...] [--seed 0] [--no-peers]

Each table holds clean readings in order of time; without any, generated ones are used. Faults of one kind at a time
go into the first column of its first 2,500 rows and 8 columns.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from faults import FAULTS, injected
from inputs import Shape
from screening_peers import PEERS, least_errors

import gapweave as gw

ROWS, COLUMNS = 2500, 8


def flagged(table):
    return gw.reconstruct(table, "linear", screen="keep").suspect


def scores(name, table, peers, rng):
    """Yield for each kind of fault the misses plus false flags of each tool, as a share of the faulty readings."""
    column = table.columns[0]
    for fault in FAULTS:
        # Without another column, a step or a drift cannot be told from a change of the quantity.
        if fault not in ("step", "drift") or table.shape[1] > 1:
            faulty, wrong = injected(table, column, fault, rng)
            errors = {"gapweave": np.count_nonzero(flagged(faulty)[column] != wrong)}
            errors |= {peer: least_errors(PEERS[peer], faulty[column], wrong, fault) for peer in peers}
            yield {"table": name, "fault": fault} | {tool: n / max(wrong.sum(), 1) for tool, n in errors.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    tables = {path.stem: pd.read_parquet(path).iloc[:ROWS, :COLUMNS] for path in options.tables}
    tables = tables or {f"{columns} columns": Shape(ROWS, columns).truth(options.seed) for columns in (1, 3, 8)}
    peers, rng = [] if options.no_peers else list(PEERS), np.random.default_rng(options.seed)
    rows = []
    for name, table in tables.items():
        for row in scores(name, table, peers, rng):
            print(*row.values(), file=sys.stderr)
            rows.append(row)
    results = pd.DataFrame(rows).set_index(["fault", "table"])
    if peers:
        results["Best peer of each table"] = results[peers].min(axis=1)
    print(f"| Fault | Tables | {' | '.join(results)} |\n{'|---' * (results.shape[1] + 2)}|")
    for fault, own in [*results.groupby("fault", sort=False), ("all", results)]:
        cells = (f"{own[tool].mean():.2f} ({own[tool].median():.2f})" for tool in own)
        print(f"| {fault} | {len(own)} | {' | '.join(cells)} |")
    print("\nMeans over the tables, with medians in brackets.")


if __name__ == "__main__":
    main()
