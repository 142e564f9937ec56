import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import gpjax_mm as mm

# Compiling is most of the tests' time. The commands use these older emitters too.
if jax.__version_info__ < (0, 11):
    flags = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data; a test that asks for it is skipped without one."""
    if not (folder := os.environ.get("GPJAX_MM_DATA")):
        pytest.skip("GPJAX_MM_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """One cache for the run and its subprocesses, so that the user's own is left alone."""
    base = tmp_path_factory.getbasetemp()
    common = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR") or common / "compiled"
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    mm.enable_compilation_cache()


@pytest.fixture(scope="session")
def bone_model():
    return mm.generic_model(*mm.example_bone(), rank=60)


@pytest.fixture
def compilations():
    """A list that gains an entry whenever JAX traces its way to a new program."""
    events = []

    def listen(event, seconds, **_):
        events.extend([event] * event.endswith("jaxpr_to_mlir_module_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


_SMALL_PROGRAMS = {"geometry", "inference", "io", "kernels", "likelihoods", "models", "rendering"}


def pytest_collection_modifyitems(items):
    """The long files first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name in {*_SMALL_PROGRAMS, "report"})


@pytest.fixture(scope="module", autouse=True)
def quick_compilation(request):
    """These folders compile many programs and run each briefly, so optimising them costs most."""
    is_brief = request.path.parent.name in _SMALL_PROGRAMS and "sampling" not in request.path.name
    jax.config.update("jax_disable_most_optimizations", is_brief)
