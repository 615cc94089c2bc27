"""What a dataset is, and how it is written as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tare.domain.cells import guard

Value = str | float | bool | None


@dataclass(frozen=True)
class Dataset:
    name: str
    description: str
    # Each column's name and meaning, which together make the data dictionary.
    columns: Mapping[str, str]
    rows: Sequence[Sequence[Value]]


def yes_or_no(flag: bool) -> str:
    return "yes" if flag else "no"


def as_csv(dataset: Dataset) -> bytes:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(map(guard, dataset.columns))
    writer.writerows([_cell(value) for value in row] for row in dataset.rows)
    # Excel needs the byte-order mark to read names in UTF-8.
    return output.getvalue().encode("utf-8-sig")


def _cell(value: Value) -> Value:
    if isinstance(value, bool):
        return yes_or_no(value)
    return guard(value) if isinstance(value, str) else value


def dictionary(datasets: Iterable[Dataset]) -> Dataset:
    rows: list[tuple[str, str, str]] = []
    for dataset in datasets:
        rows.append((dataset.name, "", dataset.description))
        rows += [(dataset.name, column, meaning) for column, meaning in dataset.columns.items()]
    columns = {
        "table": "The file or sheet.",
        "column": "The column. Blank for a description of the whole table.",
        "meaning": "What it holds.",
    }
    return Dataset("dictionary", "What every column means.", columns, rows)
