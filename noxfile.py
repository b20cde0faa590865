"""The stages of CI that need another library or version, each in an environment of its own.

`nox --list` names them, and `nox -s trace` runs one. Arguments after `--` go to pytest.
"""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path

import nox
from filelock import FileLock

nox.options.default_venv_backend = "venv"
nox.options.reuse_venv = "yes"
nox.options.error_on_missing_interpreters = True

PYTHON = "3.11"
TORCH = "torch==2.13.0"  # An unpinned PyTorch is a CUDA build of several GB.
PETTINGZOO = "pettingzoo>=1.27"
CORE_TESTS = ("tests/envs", "tests/wrappers", "tests/suite", "tests/stored", "tests/unity")

os.environ["OMP_NUM_THREADS"] = "1"
# Modules are compiled on first use, and without a cache each of Ray's workers would do it again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def install(session: nox.Session, *requirements: str) -> None:
    session.install("-q", "--no-compile", *requirements)


def install_project(session: nox.Session, *arguments: str) -> None:
    """From here on, the name simple-rl-envs means this checkout."""
    with FileLock(session.cache_dir / "project.lock"):  # Building it writes to the checkout.
        install(session, "-e", ".", *arguments)


def install_with_project(session: nox.Session, *requirements: str) -> None:
    """Only the project itself is installed under the lock, so that stages hardly wait."""
    install_project(session, "--no-deps")
    install(session, "simple-rl-envs", "pytest", *requirements)


def link_torch(session: nox.Session) -> None:
    """PyTorch is installed once, and each stage links to its files."""
    shared = session.cache_dir.resolve() / TORCH.replace("==", "-")
    with FileLock(f"{shared}.lock"):
        if not (shared / "ready").exists():
            shutil.rmtree(shared, ignore_errors=True)
            install(session, "--target", str(shared), TORCH)
            # A checked program cannot write caches, so each would compile these modules again.
            warm_up = "import torch; torch.optim.Adam([torch.zeros(1)])"
            session.run_install(
                "python", "-W", "ignore", "-c", warm_up, env={"PYTHONPATH": str(shared)}
            )
            (shared / "ready").touch()
    (packages,) = Path(session.virtualenv.location).glob("lib/*/site-packages")
    if not (packages / "torch").exists():
        # The shared folder has a later one.
        session.run_install("python", "-m", "pip", "uninstall", "-q", "-y", "setuptools")
        shutil.copytree(shared, packages, copy_function=os.link, dirs_exist_ok=True)
    install(session, TORCH)  # In case the environment is older than the pin.


def pytest(session: nox.Session, *arguments: str, loopback: bool = False) -> None:
    """With `loopback`, the tests have no other network."""
    python = str(Path(session.bin, "python").absolute())
    cache = f"cache_dir={Path(session.virtualenv.location, 'pytest-cache')}"
    prefix = ["bash", ".ci/loopback"] if loopback else []
    command = [*prefix, python, "-m", "pytest", "-q", "-o", cache, *arguments, *session.posargs]
    session.run(*command, external=True)


def install_mlagents(session: nox.Session, *others: str) -> None:
    """ML-Agents declares Python 3.10.12 at most, and pins more than its trainers need."""
    link_torch(session)
    pins = ("numpy==1.23.5", "protobuf==3.20.3", "tensorboard==2.20.0", "cattrs<1.7")
    needs = ("setuptools<80", "attrs", "cloudpickle", "h5py", "pillow", "pyyaml", "six")
    install_with_project(session, *pins, *needs, *others, "--no-warn-conflicts")
    mlagents = ("mlagents==1.1.0", "mlagents-envs==1.1.0")
    install(session, "--no-deps", "--ignore-requires-python", *mlagents)


# The longest stages come first, so that neither of CI's two queues waits at the end.


@nox.session(python=PYTHON)
def trace(session: nox.Session) -> None:
    """The trace, on sound and faulty trainers in PyTorch."""
    link_torch(session)
    install_with_project(session, "simple-rl-envs[sb3]", PETTINGZOO, "hypothesis", "rich")
    install(session, "ale-py==0.12.*", "minigrid==3.3.*", "opencv-python-headless")
    pytest(session, "tests/libraries/trace")


@nox.session(python=PYTHON)
def sb3(session: nox.Session) -> None:
    """Stable-Baselines3, the PyTorch examples, and a slice of the fault study."""
    link_torch(session)
    install_with_project(session, "simple-rl-envs[sb3,unity]", PETTINGZOO, "rich")
    pytest(session, "tests/libraries/sb3", "tests/libraries/unity_sb3")


@nox.session(python=PYTHON)
def multi_agent(session: nox.Session) -> None:
    """The multi-agent trainers of skrl, BenchMARL and Tianshou."""
    link_torch(session)
    install_with_project(session, "skrl==2.1.*", "tianshou==2.0.*", PETTINGZOO)
    # BenchMARL also asks for torchvision, for videos alone, and that would bring another PyTorch.
    install(session, "torchrl==0.11.*", "hydra-core")
    install(session, "--no-deps", "benchmarl==1.5.2")
    pytest(session, "tests/libraries/multi_agent", loopback=True)


@nox.session(python="3.10")
def oldest(session: nox.Session) -> None:
    """The core, on the oldest supported versions."""
    pins = ("numpy==1.23.5", "gymnasium==1.2.2", "pettingzoo==1.27.0")
    install_with_project(session, "simple-rl-envs[test]", *pins)
    pytest(session, *CORE_TESTS)


@nox.session(python=PYTHON)
def jax(session: nox.Session) -> None:
    """The tasks in JAX, with gymnax and JaxMARL."""
    peers = ("gymnax==1.1.*", "jaxmarl==0.2.*", "optax")
    install_with_project(session, "simple-rl-envs[jax]", PETTINGZOO, *peers)
    pytest(session, "tests/libraries/jax")


@nox.session(python=PYTHON)
def mlagents(session: nox.Session) -> None:
    """ML-Agents' trainers, demonstrations, messages and UnityEnvironment."""
    install_mlagents(session, PETTINGZOO, "stable-baselines3")
    pytest(session, "tests/libraries/mlagents")


@nox.session(python=PYTHON)
def sbx(session: nox.Session) -> None:
    """The trace on SBX and other trainers in Flax, and the probes on a NumPy script."""
    link_torch(session)  # SBX trains in JAX, but builds on Stable-Baselines3.
    install_with_project(session, "sbx-rl==0.28.*", "gymnax==1.1.*", "distrax", "equinox")
    pytest(session, "tests/libraries/sbx")


@nox.session(python="3.14")  # The newest that PettingZoo 1.28 accepts.
def newest(session: nox.Session) -> None:
    """The core, on the newest versions, with the extras that have wheels there."""
    install_with_project(session, "simple-rl-envs[unity]", PETTINGZOO, "hypothesis")
    # Wheels for a new Python take months to appear, and Numba's would hold NumPy back.
    pip = [str(Path(session.bin, "python")), "-m", "pip"]
    installed = subprocess.run([*pip, "freeze"], capture_output=True, text=True, check=True)
    numpy = next(line for line in installed.stdout.split() if line.startswith("numpy=="))
    extras = [f"simple-rl-envs[{name}]" for name in ("fast", "minari", "render")]
    for extra in (*extras, "mpe2"):
        command = [*pip, "install", "-q", "--no-compile", "--only-binary", ":all:", extra, numpy]
        if subprocess.run(command, capture_output=True).returncode:
            session.warn(f"Going without {extra}, whose tests are skipped.")
    pytest(session, *CORE_TESTS)


@nox.session(python=PYTHON)
def mlagents_learn(session: nox.Session) -> None:
    """The command mlagents-learn on our players. Its server listens on every interface."""
    install_mlagents(session, "simple-rl-envs[unity]", "onnxscript")
    pytest(session, "tests/libraries/mlagents_learn", loopback=True)


@nox.session(python=PYTHON)
def guard(session: nox.Session) -> None:
    """The guard, on programs that use trackers, uv, and PyTorch's ways to save."""
    link_torch(session)
    trackers = ("mlflow-skinny==3.19.*", "comet-ml==3.59.*", "wandb==0.31.*")
    install_with_project(session, *trackers, "tensorboard", "tensorboardX", "safetensors", "uv")
    pytest(session, "tests/libraries/guard", "-m", "", loopback=True)


@nox.session(python=PYTHON)
def packaging(session: nox.Session) -> None:
    """The README's first commands in a fresh clone, and installing from a wheel and from git."""
    install_with_project(session)
    pytest(session, "tests/libraries/packaging")


@nox.session(python=PYTHON)
def ray(session: nox.Session) -> None:
    """RLlib, and the trainer checks on Ray."""
    link_torch(session)
    install_with_project(session, "ray[rllib]==2.61.*", PETTINGZOO)
    pytest(session, "tests/libraries/ray", loopback=True)


@nox.session(python=PYTHON)
def old_gymnasium(session: nox.Session) -> None:
    """Installing and running beside the Gymnasium that a training script pins."""
    install(session, "pytest")
    for version in ("0.29.1", "1.0.0", "1.1.1"):
        session.run("python", "-m", "pip", "uninstall", "-q", "-y", "pettingzoo", "simple-rl-envs")
        install_project(session, f"gymnasium=={version}")
        session.run("python", "-m", "pip", "check")
        session.env["PINNED_GYMNASIUM"] = version
        pytest(session, "tests/libraries/old_gymnasium")


@nox.session(python=PYTHON)
def old_gym(session: nox.Session) -> None:
    """The check of scripts for gym, with four results a step and with five."""
    link_torch(session)
    install_with_project(session, "numpy<2", "gymnasium==0.29.1")
    for version in ("0.25.2", "0.26.2"):
        install(session, f"gym=={version}")
        pytest(session, "tests/libraries/old_gym")


@nox.session(python=PYTHON)
def torchrl(session: nox.Session) -> None:
    """TorchRL, SuperSuit, and real PettingZoo games."""
    link_torch(session)
    games = ("stable-baselines3", "chess", "minigrid", "pygame-ce", "scipy")
    install_with_project(session, "torchrl==0.15.*", "supersuit==3.11.*", PETTINGZOO, *games)
    pytest(session, "tests/libraries/torchrl", "tests/libraries/games")


@nox.session(python="3.10")
def old_pins(session: nox.Session) -> None:
    """One pip install beside mlagents-envs. It needs Python 3.10.12 or an earlier 3.10."""
    install_project(session, "mlagents-envs>=1.1", "pytest")
    session.run("python", "-m", "pip", "check")
    pytest(session, "tests/libraries/old_pins")
    # Our own messages, on its grpcio and protobuf. The PettingZoo adapters are not available here.
    pytest(session, "tests/unity", "-k", "not parallel and not aec")
