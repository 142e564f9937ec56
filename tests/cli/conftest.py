import pytest

import gpjax_mm as mm
from gpjax_mm.cli.main import run


@pytest.fixture
def command(capsys):
    """Run `gpjax-mm` in this process, and return its status, output and errors."""

    def call(*arguments):
        try:
            status = run([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def model(bone_model, tmp_path):
    mm.write_model(tmp_path / "model.h5", bone_model)
    return tmp_path / "model.h5"


@pytest.fixture
def scan(tmp_path):
    def write(name, seed=1):
        mm.write_mesh(tmp_path / name, mm.example_bone(seed, posed=True)[0])
        return tmp_path / name

    return write
