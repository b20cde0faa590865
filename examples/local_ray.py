"""A Ray cluster on this machine that keeps to this machine. Import this module before Ray.

Left to itself, Ray listens on the machine's outward address and asks cloud metadata services where
it is, even with usage statistics off. On Linux, `bash .ci/loopback COMMAND` shuts it in for good.
"""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this means loopback only.
os.environ.setdefault("RAY_worker_niceness", "0")  # At Ray's 15, a busy machine starves workers.

import ray


@contextmanager
def local_ray(num_cpus=2):
    """Start a cluster and connect to it, for the length of a `with` block. Gives its address.

    Use it once in a process: a second cluster, with another scratch home, does not start.
    """
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError("Ray reads its settings when imported: import local_ray before it.")
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Ray asks for cloud metadata only when this file is missing.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with mock.patch.dict(os.environ, HOME=home, USERPROFILE=home):
            try:
                cluster = ray.init(
                    address="local",
                    num_cpus=num_cpus,
                    include_dashboard=False,
                    object_store_memory=2**27,
                    log_to_driver=False,
                    _temp_dir=home,
                )
                yield cluster.address_info["gcs_address"]
            finally:
                ray.shutdown()
