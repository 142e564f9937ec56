"""A batch under a full disk, Ctrl-C, a rival run and odd names. Copying stands in for fitting."""

import csv
import errno
import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpjax_mm.cli.batch import View, follow
from gpjax_mm.errors import InputError
from gpjax_mm.io.atomic import write_bytes
from gpjax_mm.workflows.jobs import Batch

ROOT = Path(__file__).parents[2]


def copy_all(sources, output, between=lambda source: None, **figures):
    summary = {"verdict": "good", "warnings": [], "rhat_max": None, "seconds": 0} | figures

    def work(job, advance):
        return {"": SimpleNamespace(source=job.source, summary=summary)}

    def save(folder, result):
        write_bytes(folder / "first", result.source.read_bytes())
        between(result.source)
        write_bytes(folder / "second", result.source.read_bytes())

    batch = Batch(
        targets=sources,
        output=output,
        settings={},
        prepared=lambda jobs: nullcontext((work, 1)),
        save=save,
        files=("first", "second"),
    )
    return follow(batch, View(None, {}, lambda summary: []), reports=False)


def content(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


@pytest.fixture
def sources(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.ply").write_text("old")
    return [tmp_path / "a.ply", tmp_path / "b.ply"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_write_spares_the_earlier_result(sources, tmp_path, capsys, code):
    def fail(source):
        raise OSError(code, os.strerror(code))

    out = tmp_path / "out"
    copy_all(sources, out)
    before = content(out / "a")
    sources[0].write_text("new")
    assert copy_all(sources, out, fail) == 1
    assert f"a.ply: cannot write {out / 'a'}: {os.strerror(code)}" in capsys.readouterr().err
    assert content(out / "a") == before
    assert not any(path.is_dir() for path in (out / "a").iterdir())
    assert copy_all(sources, out) == 0
    assert content(out / "a")["first"] == content(out / "a")["second"] == b"new"


def test_a_rival_run_is_refused_and_ctrl_c_loses_nothing(sources, tmp_path, capsys):
    out = tmp_path / "out"
    copy_all(sources, out)
    before = content(out / "b")
    for source in sources:
        source.write_text("new")
    script = """
import signal, sys, time
from pathlib import Path
from gpjax_mm.cli import main
from tests.cli.test_trouble import copy_all

def stall(source):
    if source.stem == "b":
        print("stalled", file=sys.stderr, flush=True)
        time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
output, *sources = map(Path, sys.argv[1:])
main.run = lambda: copy_all(sources, output, stall)
main.main()
"""
    words = [sys.executable, "-c", script, out, *sources]
    with subprocess.Popen(words, cwd=ROOT, stderr=subprocess.PIPE, text=True) as first:
        try:
            assert any("stalled" in line for line in first.stderr)
            with pytest.raises(InputError, match="another run is writing"):
                copy_all(sources, out)
        finally:
            first.send_signal(signal.SIGINT)
        assert "the same command resumes" in first.stderr.read()
    assert first.returncode == 130
    assert content(out / "b") == before
    capsys.readouterr()
    assert copy_all(sources, out) == 0
    assert "a: good, kept" in capsys.readouterr().out
    assert content(out / "b")["second"] == b"new"


def test_a_name_stays_text_and_works_as_a_path(tmp_path):
    name, out = "=1+1 <b>é", tmp_path / "out"
    (source := tmp_path / f"{name}.ply").write_text("scan")
    assert copy_all([source], out, **{name: name, "warnings": [name]}) == 0
    assert content(out / name)["second"] == b"scan"
    (row,) = csv.DictReader((out / "summary.csv").read_text("utf-8").splitlines())
    assert row["name"] == row["warnings"] == row[f"'{name}"] == f"'{name}"
    page = (out / "index.html").read_text("utf-8")
    assert "=1+1 &lt;b&gt;é" in page
    assert name not in page


def test_a_pipe_among_the_targets_fails_alone(sources, tmp_path, capsys):
    os.mkfifo(pipe := tmp_path / "pipe.ply")
    assert copy_all([pipe, *sources], tmp_path / "out") == 1
    assert "1 failed, 2 good" in capsys.readouterr().out


def test_a_chain_too_short_for_an_rhat_prints_none(sources, tmp_path, capsys):
    copy_all(sources, tmp_path / "out", rhat_max=float("nan"), ess_min=float("nan"))
    assert "a: good, 0.0 s" in capsys.readouterr().out


def test_a_reader_that_leaves_early_gets_no_complaint(tmp_path):
    (tmp_path / "a.csv").write_text("a,1,2,3\n")
    script, (gone, pipe) = "from gpjax_mm.cli.main import main; main()", os.pipe()
    os.close(gone)
    words = [sys.executable, "-c", script, "info", tmp_path / "a.csv"]
    done = subprocess.run(words, stdout=pipe, stderr=subprocess.PIPE)
    os.close(pipe)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("name", ["demo", "build", "sample", "warp", "fuse"])
def test_an_unusable_folder_is_named_before_the_work(command, model, name):
    inputs = {"demo": [], "build": [model], "sample": [model, "-n", 1]}.get(name, [model, model])
    status, _, errors = command(name, *inputs, "-o", model / "inside/a.h5")
    assert status == 1
    assert errors.startswith(f"error: {model / 'inside'}")
    assert "cannot write to this folder" in errors


def test_the_version_is_printed(command):
    assert command("--version")[:2] == (0, f"gpjax-mm {version('gpjax-mm')}\n")


@pytest.mark.parametrize(
    ("typed", "offered"), [("fit-i", "fit-image"), ("fit --mir", "--mirror"), ("info a.p", "a.ply")]
)
def test_bash_completes_commands_options_and_files(command, sources, tmp_path, typed, offered):
    script = command("--completion", "bash")[1]
    script += f"\nCOMP_WORDS=(gpjax-mm {typed}); COMP_CWORD={len(typed.split())}"
    script += '\n_shtab_gpjax_mm; echo "${COMPREPLY[@]}"'
    done = subprocess.run(["bash"], input=script, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == [offered]


@pytest.mark.parametrize(
    ("module", "extra", "words"),
    [
        ("distributed", "dask", ["fit", "--scheduler", "unused"]),
        ("lightgbm", "train", ["train-detector"]),
    ],
)
def test_a_missing_extra_is_named(command, model, tmp_path, monkeypatch, module, extra, words):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "gpjax_mm.workflows.cluster", raising=False)
    targets = [model] * (2 if extra == "dask" else 1)
    status, _, errors = command(*words, *targets, "-o", tmp_path / "out.npz")
    assert status == 1
    assert "extra" in errors
    assert extra in errors.partition("install")[2]
