import json
import subprocess
import sys

import pytest

from tare.errors import InputError
from tare.reports.pack import pack_files, write_folder, zipped
from tare.reports.pack.manifest import Manifest
from tare.reports.pack.reproduce import read_pack, reproduce
from tare.reports.terminal import print_result
from tare.sampling.confirm import confirm
from tare.sampling.mixture import fit_mixture
from tests.support.runs import run


@pytest.fixture(scope="module")
def small():
    return pack_files(*run("unjudged"))


def forged(files, name, data):
    """Changes a file, and its checksum to match."""
    files = {key: value for key, value in (files | {name: data}).items() if key != "manifest.json"}
    return files | {"manifest.json": Manifest.of(files).model_dump_json().encode()}


def command(tmp_path, files):
    (tmp_path / "pack.zip").write_bytes(zipped(files))
    return subprocess.run(
        [sys.executable, "-m", "tare", "reproduce", tmp_path / "pack.zip"], capture_output=True, text=True
    )


def test_an_untouched_pack_reproduces(pack, tmp_path):
    done = command(tmp_path, pack)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        0,
        "The pack reproduces, with no differences.",
    ), done.stdout
    assert "identical byte for byte" in done.stdout


def test_an_edited_and_a_missing_file_are_named(small, tmp_path):
    files = {name: data for name, data in small.items() if name != "report.docx"} | {"data/results.csv": b"x"}
    done = command(tmp_path, files)
    assert done.returncode == 1
    assert done.stdout.splitlines()[:2] == [
        "report.docx is missing.",
        "data/results.csv does not match its checksum.",
    ]


def test_a_changed_result_is_caught_even_with_a_matching_checksum(small):
    result = json.loads(small["result.json"])
    result["results"]["unadjusted"]["effect"]["upper"] *= 1.001
    (difference,) = reproduce(forged(small, "result.json", json.dumps(result).encode())).differences
    assert difference.startswith("results > unadjusted > effect > upper: the pack has")


def test_a_changed_report_is_caught_even_with_a_matching_checksum(small):
    files = forged(small, "report.html", small["report.html"].replace(b"harmful", b"beneficial"))
    assert reproduce(files).differences == [
        "report.html differs from the file that Tare makes from these results."
    ]


def test_other_software_excuses_a_figure_but_not_a_table(small):
    files = forged(forged(small, "figures/forest.svg", b"<svg/>"), "data/results.csv", b"x")
    manifest = json.loads(files["manifest.json"])
    manifest["software"]["Matplotlib"] = "0.1"
    found = reproduce(files | {"manifest.json": json.dumps(manifest).encode()})
    assert [line.split()[0] for line in found.differences] == ["data/results.csv"]
    assert "a different Matplotlib" in " ".join(found.checks)


def test_a_pack_is_read_from_a_folder_or_a_zip_of_that_folder(small, tmp_path):
    write_folder(small, tmp_path / "pack")
    (tmp_path / "again.zip").write_bytes(zipped({f"pack/{name}": data for name, data in small.items()}))
    assert read_pack(tmp_path / "pack") == read_pack(tmp_path / "again.zip") == small


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        (b"study,n", "not a zip file"),
        (zipped({"a.txt": b""}), "not a pack"),
        (zipped({"manifest.json": b"{"}), "damaged"),
    ],
    ids=["absent", "text", "other zip", "bad manifest"],
)
def test_what_is_not_a_pack_is_refused_with_the_reason(content, message, tmp_path):
    if content:
        (tmp_path / "pack.zip").write_bytes(content)
    with pytest.raises(InputError, match=message):
        reproduce(read_pack(tmp_path / "pack.zip"))


@pytest.mark.stan
def test_stans_figures_are_reported_and_sampled_again(capsys):
    snapshot, result = run("unjudged")
    check, draws = confirm(snapshot, result)
    result = result.model_copy(update={"stan": check, "mixture": fit_mixture(snapshot)})
    print_result(snapshot, result)
    files = pack_files(snapshot, result, draws)
    for text in (capsys.readouterr().out, files["report.html"].decode()):
        assert check.verdict in text
        assert "Share of trials that are biased" in text
    assert {
        "figures/mixture.pdf",
        "figures/prevalence.png",
        "data/mixture_trials.csv",
        "data/stan.csv",
    } <= files.keys()

    stored = json.loads(files["result.json"])
    stored["mixture"]["common"]["effect"]["median"] *= 1.3
    (difference,) = reproduce(forged(files, "result.json", json.dumps(stored).encode())).differences
    assert difference.startswith("The mixture (common prevalence): the pack has")
