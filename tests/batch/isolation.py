"""Keeps Ray off the network.

Ray 2.61 asks cloud providers' metadata addresses where it is unless ~/ray_bootstrap_config.yaml exists, and tells its
makers when reporting is off (dashboard/modules/usage_stats/usage_stats_head.py). It finds its own address by a route to
a public one (_private/services.py). Read those again before moving the version.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

RAY_VERSION = "2.61.0"
VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
BOOTSTRAP = "ray_bootstrap_config.yaml"
# With process numbers of its own, Ray sees no other cluster, and whatever it leaves running ends with the check.
NAMESPACES = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]


def gaps(interfaces, variables):
    """What is lacking, in a process with those network interfaces and that environment."""
    found = [f"the interface {name} leads out" for name in interfaces if name != "lo"]
    found += [f"{name} is not {value}" for name, value in VARIABLES.items() if variables.get(name) != value]
    found += [f"{name} is set" for name in variables if name.upper().endswith("_PROXY") or name == "RAY_ADDRESS"]
    bootstrap = Path(variables.get("HOME", "/"), BOOTSTRAP)
    if not bootstrap.is_file() or bootstrap.read_text() != "{}":
        found.append(f"{bootstrap} is not {{}}")
    return found


def require():
    """Call this before importing Ray."""
    if found := gaps([name for _, name in socket.if_nameindex()], os.environ):
        sys.exit(f"Ray is not run, since it would not be isolated: {'; '.join(found)}.")


def run(command, **more_variables):
    """Runs it in isolation, in its private home, and gives its exit status."""
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if not shutil.which("ip", path=path) or subprocess.run([*NAMESPACES, "true"]).returncode != 0:
        sys.exit("Ray is not run, since it cannot be isolated here. That needs iproute2, and user namespaces.")
    # Ray's sockets go in there, and their paths must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        Path(home, BOOTSTRAP).write_text("{}")
        variables = {
            "PATH": path,
            "HOME": home,
            "RAY_TMPDIR": home,
            "HF_HUB_OFFLINE": "1",
            **VARIABLES,
            **more_variables,
        }
        # The shell stays, as the first process, to collect those that are orphaned.
        shell = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
        return subprocess.run([*NAMESPACES, *shell, *command], env=variables, cwd=home).returncode
