import os
import signal
import threading
import time

import pytest
from distributed import LocalCluster


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_gives_the_plain_results_though_a_worker_is_killed(
    command, model, scan, tmp_path
):
    targets = [scan(f"bone{seed}.ply", seed) for seed in range(8)]
    arguments = ("fit", model, *targets, "--samples", 18, "--no-report")
    assert command(*arguments, "-o", tmp_path / "plain")[0] == 0
    out, unfinished = tmp_path / "cluster", []
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}

    with LocalCluster(host="127.0.0.1", **options) as cluster:

        def kill_one():
            deadline = time.monotonic() + 300
            while not list(out.glob("*/summary.json")) and time.monotonic() < deadline:
                time.sleep(0.02)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            unfinished.append(len(targets) - len(list(out.glob("*/summary.json"))))

        killer = threading.Thread(target=kill_one, daemon=True)
        killer.start()
        assert command(*arguments, "-o", out, "--scheduler", cluster.scheduler_address)[0] == 0
        killer.join()

    assert unfinished[0] > 0
    for target in targets:
        for file in ("fit.ply", "landmarks.json", "posterior.nc"):
            expected = (tmp_path / "plain" / target.stem / file).read_bytes()
            assert (out / target.stem / file).read_bytes() == expected
