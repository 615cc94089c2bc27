"""Runs the analyses that the README and the manual show, on real files under the names that they use."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.shared import expected, shared_path

PROJECT = Path(__file__).parents[2]
TEXT = "\n".join(page.read_text() for page in (PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))))
COMMANDS = sorted(set(re.findall(r"^ {4}tare (analyse [a-z].*)$", TEXT, re.MULTILINE)))
FILES = {
    "review.rm5": "files/rm5/antibiotics-for-sore-throat.rm5",
    "trials.csv": "reference/sore-throat/trials.csv",
    "opinions.csv": "reference/sore-throat/opinions.csv",
}


@pytest.fixture(autouse=True)
def in_a_folder_of_examples(tmp_path, monkeypatch):
    for name, source in FILES.items():
        shutil.copyfile(shared_path(source), tmp_path / name)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", [command for command in COMMANDS if "--out " not in command])
def test_a_command_in_the_manual_prints_the_sore_throat_result(command):
    printed = subprocess.check_output([sys.executable, "-m", "tare", *shlex.split(command)], text=True)
    assert "0.37 (0.22 to 0.61)" in printed


@pytest.mark.stan
def test_the_manuals_pack_can_be_reproduced():
    command = next(command for command in COMMANDS if "--out pack" in command)
    for arguments in (shlex.split(command), ["reproduce", "pack", "--skip-stan"]):
        subprocess.run([sys.executable, "-m", "tare", *arguments], check=True, capture_output=True)
    assert Path("pack/report.docx").exists()


def test_the_readmes_python_example_gives_method_3():
    *steps, last = re.search(r"```python\n(.*?)\n```", TEXT, re.DOTALL)[1].splitlines()
    names = {}
    exec("\n".join(steps), names)
    assert eval(last, names) == pytest.approx(
        expected("sore-throat")["results"]["method3"]["effect"], rel=0.002
    )
