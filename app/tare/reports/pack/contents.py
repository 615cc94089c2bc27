"""The files that follow from a snapshot and its result alone, which `tare reproduce` can therefore remake."""

from collections.abc import Mapping, Sequence

from tare.domain.result import Result
from tare.domain.snapshot import Snapshot
from tare.reports.datasets.base import Dataset, as_csv, dictionary
from tare.reports.datasets.inputs import (
    evidence_dataset,
    exclusions_dataset,
    opinions_dataset,
    trials_dataset,
)
from tare.reports.datasets.outputs import output_datasets
from tare.reports.datasets.workbook import as_workbook
from tare.reports.documents.html import as_html
from tare.reports.documents.outline import Picture, outline
from tare.reports.documents.word import as_word
from tare.reports.figures import FIGURES
from tare.reports.figures.export import as_pdf
from tare.reports.headline import cautions, description, headline
from tare.reports.pack.forms import blank_forms
from tare.reports.pack.models import model_files
from tare.reports.pack.records import AUDIT, DRAWS
from tare.reports.words import analysis_title

# A longer figure comes as a PDF alone. Nobody pastes it into a paper, and each page of PNG costs a second.
MOST_PAGES = 12


def datasets_of(snapshot: Snapshot, result: Result) -> list[Dataset]:
    datasets = [trials_dataset(snapshot.meta_analysis)]
    if snapshot.evidence:
        datasets.append(evidence_dataset(snapshot.evidence))
    if snapshot.opinions:
        datasets.append(opinions_dataset(snapshot.opinions))
    if snapshot.workshop and snapshot.workshop.exclusions:
        datasets.append(exclusions_dataset(snapshot.workshop.exclusions))
    return datasets + output_datasets(snapshot, result)


def workbook(snapshot: Snapshot, result: Result, datasets: Sequence[Dataset]) -> bytes:
    summary = [description(snapshot, result), str(headline(snapshot, result)), *cautions(snapshot, result)]
    return as_workbook(analysis_title(snapshot.meta_analysis), summary, [*datasets, dictionary(datasets)])


def _figures(snapshot: Snapshot, result: Result) -> tuple[dict[str, bytes], dict[str, Picture]]:
    files, pictures = {}, {}
    for name, figure in FIGURES.items():
        if not (sheets := figure.sheets(snapshot, result)):
            continue
        files[f"figures/{name}.pdf"] = figure.export(sheets, "pdf")
        pages = range(1, len(sheets) + 1) if len(sheets) <= MOST_PAGES else range(0)
        svgs, pngs = (tuple(figure.export(sheets, kind, page) for page in pages) for kind in ("svg", "png"))
        for page, svg, png in zip(pages, svgs, pngs, strict=True):
            stem = f"figures/{name}" if len(sheets) == 1 else f"figures/{name}-{page:02}"
            files |= {f"{stem}.svg": svg, f"{stem}.png": png}
        pictures[name] = Picture(figure, svgs, pngs)
    return files, pictures


def derived_files(snapshot: Snapshot, result: Result, software: Mapping[str, str]) -> dict[str, bytes]:
    datasets = datasets_of(snapshot, result)
    figures, pictures = _figures(snapshot, result)
    report = outline(snapshot, result, pictures, software)
    return {
        "report.html": as_html(report),
        "report.docx": as_word(report),
        "results.xlsx": workbook(snapshot, result, datasets),
        **{
            f"data/{each.name}.csv": as_csv(each)
            for each in (*datasets, dictionary([*datasets, DRAWS, AUDIT]))
        },
        **figures,
        **{
            f"forms/{strategy}.pdf": as_pdf(pages, strategy.label)
            for strategy, pages in blank_forms(snapshot).items()
        },
        **{f"model/{name}": data for name, data in model_files(snapshot, result).items()},
    }
