import os
import subprocess
import sys

SCRIPT = """
import jax
import gpjax_mm as mm
jax.numpy.zeros(1)  # Compiled before the cache is enabled.
mm.enable_compilation_cache()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
for size in range(1, 30):
    jax.numpy.sin(jax.numpy.ones(size))
"""


def test_the_cache_is_bounded_survives_a_kill_and_leaves_other_entries_alone(tmp_path):
    ours, theirs = tmp_path / "gpjax-mm", tmp_path / "theirs-cache"
    ours.mkdir()
    (ours / "cut-cache").write_bytes(b"half")
    theirs.write_bytes(bytes(100_000))
    settings = {"JAX_COMPILATION_CACHE_DIR": tmp_path, "JAX_COMPILATION_CACHE_MAX_SIZE": "30000"}
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", SCRIPT],
        env=os.environ | settings,
        check=True,
    )
    assert 15_000 < sum(entry.stat().st_size for entry in ours.glob("*-cache")) <= 30_000
    assert theirs.exists()
