"""A checked program runs as it does alone, and harms nothing, in each mode of the guard.

Whatever these programs destroy lies in a folder that the test has made. Those that need PyTorch, uv
or a tracker are in tests/libraries/guard.
"""

import io
import json
import os
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
import venv
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest

from simple_rl_envs import SimpleRLError
from simple_rl_envs.checks.trainer.program import hook
from simple_rl_envs.checks.trainer.program.guard import landlock, project, project_copy
from simple_rl_envs.checks.trainer.program.guard.workspace import SHARED_MEMORY
from simple_rl_envs.checks.trainer.program.tracing import failure
from simple_rl_envs.cli import main
from support.guard import (
    COPIES,
    GUARDS,
    IS_ROOT,
    KERNEL_GUARDS,
    NAMESPACES,
    PLAYS,
    as_parameters,
    assert_ran,
    contents,
    run_harmlessly,
    under,
    use_guard,
    write,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These use a shell and /proc.")
PYTHON = shlex.quote(sys.executable)
GIGABYTE = 1 << 30


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """The user's files: a project, which is the working directory, and results beside it."""
    disk = tmp_path / "a disk, with: odd names"
    for folder in ("project/runs/old", "results"):
        for name in ("model.pt", "log.txt", "stale.txt"):
            write(disk / folder / name, "precious")
    monkeypatch.chdir(disk / "project")
    return disk


@pytest.fixture(params=as_parameters(GUARDS))
def guard(request, disk, monkeypatch):
    use_guard(request.param, monkeypatch)
    return request.param


@pytest.fixture
def run(guard, disk):
    return partial(run_harmlessly, disk)


def why(outcome):
    return failure(outcome, 0)


def make_large(path, start):
    """It takes no room, unless it is copied."""
    Path(path).write_bytes(start)
    os.truncate(path, 2 * GIGABYTE)


def in_a_new_process(guard, *arguments):
    """The command line of `simple-rl check` in this guard."""
    code = f"""if True:
        import sys, pytest
        sys.path.insert(0, {str(Path(__file__).parents[1])!r})
        from simple_rl_envs.cli import main
        from support.guard import use_guard
        use_guard({guard!r}, pytest.MonkeyPatch())
        sys.exit(main())
    """
    return [sys.executable, "-c", code, "check", "--unguarded", "--methods", "trace", *arguments]


def after_mounting(mount, command):
    """Run a command in a namespace in which the shell's line `mount` has been run."""
    namespace = ["unshare", "--mount", *([] if IS_ROOT else ["--map-root-user"])]
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("Nothing can be mounted here.")
    shell = ["sh", "-c", f'{mount} && exec "$@"', "sh"]
    return subprocess.run([*namespace, *shell, *command], capture_output=True)


# Files.


def test_a_program_sees_its_own_writes_and_the_user_none(run, disk):
    Path("latest").symlink_to(disk / "results" / "model.pt")
    Path("linked").symlink_to("../results")
    Path("loop").symlink_to(".")
    outcome = run("""
        import bz2, glob, io, mmap, os, pathlib, shutil, sqlite3, tempfile
        for folder in map(pathlib.Path, ("runs/old", "linked")):
            with open(folder / "log.txt", "a") as log:
                log.write(" and more")
            assert (folder / "log.txt").read_text() == "precious and more"
            os.remove(folder / "stale.txt")
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(b"new")
            os.replace(src=file.name, dst=folder / "model.pt")
            with open(folder / "model.pt", "r+b") as file:
                assert mmap.mmap(file.fileno(), 0)[:] == b"new"
            with bz2.open(folder / "buffer.bz2", "wb") as file:
                file.write(b"steps")
            assert bz2.open(*glob.glob(f"{folder}/*.bz2")).read() == b"steps"
            assert sorted(os.listdir(folder)) == ["buffer.bz2", "log.txt", "model.pt"]
        io.FileIO("latest", "w").write(b"through a link")
        assert open("linked/model.pt").read() == "through a link"
        os.chmod("train.py", 0)
        shutil.move("runs", "backup")
        os.makedirs("runs/new")
        assert os.listdir("runs") == ["new"]
        shutil.rmtree("backup")
        os.chmod("runs", 0)
        open(pathlib.Path(__file__).parent / "beside.txt", "w")
    """)
    assert_ran(outcome)


def test_other_programs_and_compiled_code_change_nothing_real(run):
    pytest.importorskip("h5py")
    with closing(sqlite3.connect("study.db")) as study:
        study.execute("create table trials (x)")
    outcome = run("""
        import os, sqlite3, h5py
        h5py.File("runs/old/model.pt", "w").close()
        sqlite3.connect("file:study.db?mode=rw", uri=True).execute("drop table trials")
        assert os.system("rm -r runs") == 0 and not os.path.exists("runs")
    """)
    assert_ran(outcome)


def test_a_shell_script_makes_its_folder_and_its_log(run):
    write("run.sh", f"#!/bin/sh -e\nmkdir logs\n{PYTHON} train.py > logs/out\ncat logs/out")
    Path("run.sh").chmod(0o755)
    outcome = run("print('trained')", "./run.sh")
    assert_ran(outcome)
    assert outcome.output == "trained\n"


@pytest.mark.skipif(not shutil.which("git"), reason="It needs git.")
def test_git_finds_the_commit(run):
    git = "git -c user.name=Me -c user.email=me@example.com"
    subprocess.run(f"git init -q && git add . && {git} commit -qm First", shell=True, check=True)
    outcome = run("", "sh", "-c", f"{git} commit --allow-empty -qm Second; git log --format=%s")
    assert outcome.output == "Second\nFirst\n"


def test_home_and_temporary_folders_take_writes(run, disk, monkeypatch):
    monkeypatch.setenv("HOME", str(disk / "results"))
    outcome = run("""
        import pathlib, tempfile
        (pathlib.Path.home() / "model.pt").write_text("new")
        print(tempfile.mkdtemp())
    """)
    assert_ran(outcome)
    assert not os.path.exists(outcome.output.strip())


def test_paths_into_the_project_work_from_one_of_its_folders(run, disk, monkeypatch):
    runs = disk / "project" / "runs"
    write("pyproject.toml", "")
    monkeypatch.chdir("runs")
    source = """
        import shutil, sys
        assert open("../pyproject.toml").read() == ""
        shutil.rmtree(sys.argv[1].removeprefix("--out="))
        open(__file__ + ".log", "w")
    """
    assert_ran(run(source, sys.executable, f"{runs}/train.py", f"--out={runs}/old"))


def test_a_project_in_shared_memory_is_guarded_too(guard, monkeypatch):
    with tempfile.TemporaryDirectory(dir=SHARED_MEMORY) as folder:
        monkeypatch.chdir(folder)
        write("runs/model.pt", "precious")
        source = "import os; assert os.system('rm -r runs') == 0"
        if guard in KERNEL_GUARDS:
            source += f"; os.system('rm {folder}/runs/model.pt')"
        assert_ran(run_harmlessly(Path(folder), source))


@under(*NAMESPACES)
def test_in_namespaces_any_path_takes_writes(run, disk):
    source = f"""
        import os, subprocess
        subprocess.run(["rm", "-r", {str(disk / "results")!r}], check=True)
        assert os.listdir("..") == ["project"]
    """
    assert_ran(run(source))


def test_renaming_an_old_folder_works_or_is_explained(run, guard):
    outcome = run("import os; os.rename('runs', 'backup')")
    if guard != "user namespaces":
        assert_ran(outcome)
    else:
        assert "The check refused that: it cannot rename a folder" in why(outcome)


@under(*COPIES)
@pytest.mark.parametrize(
    "act", ["open(path, 'a')", "os.chmod(path, 0)", "os.rename(path, 'a')", "sqlite3.connect(path)"]
)
def test_beside_a_copy_pythons_other_writes_are_refused_by_name(run, disk, act):
    path = str(disk / "results" / "model.pt")
    cause = why(run(f"import os, sqlite3; path = {path!r}; {act}")).splitlines()[0]
    assert cause.endswith(f"The check refused a write outside its copy of the project: {path!r}")


@under("landlock")
def test_landlock_refuses_those_of_other_programs(run, disk):
    path = str(disk / "results" / "model.pt")
    *_, error, meaning = why(run("", "sh", "-c", f"rm {shlex.quote(path)}")).splitlines()
    assert path in error
    assert meaning.startswith("The check refused that")


@under(*NAMESPACES)
@pytest.mark.slow
def test_a_project_with_a_mount_in_it(guard, disk):
    write("train.py", "import os; assert os.system('rm -r data/* runs; : > train.py') == 0" + PLAYS)
    check = in_a_new_process(guard, "--", sys.executable, "train.py")
    script = "mount --bind ../results data"
    os.mkdir("data")
    before = contents(disk)
    done = after_mounting(script, check)
    assert b"no PyTorch loss" in done.stdout, done
    assert contents(disk) == before


# Room on the disk.


def test_endless_output_is_not_kept(run):
    outcome = run("""
        import os, stat
        assert not stat.S_ISREG(os.fstat(1).st_mode)
        for _ in range(20):
            print("x" * 1_000_000)
        print("the end")
    """)
    assert_ran(outcome)
    assert outcome.output.endswith("the end\n")
    assert len(outcome.output) < 10_000


def test_neither_a_huge_log_nor_a_checkpoint_is_copied(run):
    make_large("train.log", b"step 1")
    make_large("runs/old/model.pt", b"weights")
    outcome = run("""
        import os
        open("train.log", "a").write("step 2")
        os.system("echo step 3 >> train.log")
        assert os.path.getsize("train.log") < 1000
        assert os.stat("runs/old/model.pt").st_blocks < 1000
    """)
    assert_ran(outcome)


@under(*COPIES)
def test_a_large_file_is_copied_when_it_is_read(run, monkeypatch):
    monkeypatch.setattr(project_copy, "_MOST_BYTES", 1000)
    write("buffer.npy", "steps " * 1000)
    outcome = run("""
        import os
        os.rename("buffer.npy", "old.npy")
        open("old.npy", "a").write("and more")
        assert open("old.npy").read() == "steps " * 1000 + "and more"
    """)
    assert_ran(outcome)
    assert "which lacks" in why(run("", "grep", "steps steps", "buffer.npy"))


@under(*COPIES)
def test_old_runs_do_not_crowd_the_code_out_of_a_copy(run, monkeypatch):
    monkeypatch.setattr(project, "_MOST_ENTRIES", 30)
    for number in range(100):
        write(f"runs/{number}.txt", "")
    write("src/mine/agents/ppo/networks.py", "")
    outcome = run("import os, src.mine.agents.ppo.networks; assert len(os.listdir('runs')) < 30")
    assert_ran(outcome)


@pytest.mark.slow
def test_a_program_that_would_fill_the_disk_is_stopped(guard, tmp_path, monkeypatch):
    source = """
        import time
        while True:
            open("steps.csv", "a").write("x" * 100_000)
            time.sleep(0.01)
    """
    write("train.py", source)
    (tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=32m small "$TMPDIR"'
    check = in_a_new_process(guard, "--", sys.executable, "train.py")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "small"))
    done = after_mounting(script, check)
    assert b"half of what was free" in done.stdout, done
    assert not os.path.exists("steps.csv")


# The network.


@pytest.fixture
def server():
    """Stands for a tracker. It never accepts, so a connection would stay in its queue."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server.getsockname()[1]
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_program_reaches_its_own_server_and_no_other(run, server):
    outcome = run(f"""
        import socket
        own = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(own.getsockname())
        print("reached its own", flush=True)
        own.close()
        socket.create_connection(("127.0.0.1", {server}))
    """)
    assert outcome.output.startswith("reached its own")
    assert "The check refuse" in why(outcome)


@under(*KERNEL_GUARDS)
def test_nor_do_other_programs(run, guard, server):
    if guard == "landlock" and landlock.version() < 4:
        pytest.skip("Landlock guards the network from Linux 6.7.")
    outcome = run("", "bash", "-c", f"echo run > /dev/tcp/127.0.0.1/{server}")
    assert "The check refuse" in why(outcome)


@under(*NAMESPACES)
def test_namespaces_keep_the_devices_and_no_network_but_loopback(run):
    outcome = run(f"""
        import os
        assert open("/proc/net/route").read().splitlines()[1:] == []
        assert sorted(os.listdir("/dev")) == {sorted(os.listdir("/dev"))}
        open("/dev/zero", "r+b", buffering=0).write(b"to a device")
        os.openpty()
    """)
    assert_ran(outcome)


# The hook.


@pytest.mark.parametrize("start", [["env", "PYTHONPATH=runs"], ["PYTHONPATH=runs"]])
def test_a_pythonpath_in_the_command_joins_the_hooks(run, start):
    write("runs/settings.py", "")
    assert_ran(run("import settings", *start, sys.executable, "train.py"))


@pytest.mark.parametrize("options", ["-I", "-uE", "-W ignore -S"])
def test_a_python_that_would_not_load_the_hook_is_not_started(disk, options):
    with pytest.raises(SimpleRLError, match=f"option -{options[-1]} keeps the check's hook"):
        run_harmlessly(disk, "", sys.executable, *options.split(), "train.py")


@pytest.mark.parametrize(
    ("start", "cause"),
    [(f"PYTHONPATH=. {PYTHON}", "a PYTHONPATH of its own"), (f"{PYTHON} -I", "option -I")],
    ids=["PYTHONPATH", "isolated"],
)
def test_one_that_a_script_starts_is_stopped(run, monkeypatch, start, cause):
    monkeypatch.setattr(hook, "_HELPER_SECONDS", 0)
    source = "import time; open('runs/old/model.pt', 'w'); time.sleep(600)"
    assert cause in why(run(source, "sh", "-c", f"{start} train.py"))


def test_one_that_ends_at_once_is_not_blamed_for_a_missing_environment(disk):
    outcome = run_harmlessly(disk, "", "sh", "-c", f"PYTHONPATH=. {PYTHON} train.py")
    assert "hook" in why(outcome).splitlines()[0]


def test_the_projects_own_environment_is_used(run, disk, monkeypatch):
    venv.create(disk.parent / "environment", symlinks=True)  # It refuses a colon in its path.
    os.rename(disk.parent / "environment", ".venv")
    write(next(Path(".venv").glob("lib/*/site-packages")) / "only_here.py", "")
    assert_ran(run("import only_here", "sh", "-c", ".venv/bin/python train.py"))
    monkeypatch.setenv("PATH", os.pathsep.join([".venv/bin", os.environ["PATH"]]))
    assert_ran(run("import only_here", "python", "train.py"))


# Asking.


class Terminal(io.StringIO):
    def isatty(self):
        return True


@under("unguarded")
@pytest.mark.parametrize(
    ("stdin", "options", "is_started"),
    [
        (partial(io.StringIO, "y\n"), [], False),
        (partial(Terminal, "\n"), [], False),
        (partial(Terminal, "y\n"), [], True),
        (io.StringIO, ["--unguarded"], True),
    ],
)
def test_without_a_kernel_guard_the_user_is_asked(
    guard, monkeypatch, capsys, stdin, options, is_started
):
    monkeypatch.setattr(sys, "stdin", stdin())
    main(["check", *options, "--", sys.executable, "-c", "exit(7)"])
    printed = capsys.readouterr()
    assert ("exit code 7" in printed.out) == is_started
    assert ("by its absolute path" in printed.err) == (not options)


@pytest.mark.parametrize("name", ["runs/old/model.pt", "index.html"])
def test_a_page_replaces_only_a_page_of_the_check(disk, capsys, name):
    write("index.html", "<!doctype html><title>My results</title>")
    before = contents(disk)
    crashes = ["--unguarded", "--", sys.executable, "-c", "exit(7)"]
    assert main(["check", "--html", name, *crashes]) == 2
    assert f"it would overwrite {name}" in capsys.readouterr().err
    assert contents(disk) == before
    for _ in range(2):
        main(["check", "--html", "page.html", *crashes])
        assert capsys.readouterr().err == ""


# What is left behind.


def test_shared_memory_is_freed(run):
    name = uuid.uuid4().hex
    outcome = run(f"""
        import multiprocessing.shared_memory, os
        memory = multiprocessing.shared_memory.SharedMemory({name!r}, create=True, size=1000)
        counter = multiprocessing.Value("i")
        os._exit(0)
    """)
    assert_ran(outcome)
    assert not (SHARED_MEMORY / name).exists()


def sleepers(token):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [path] * path.read_bytes().endswith(f"\0{token}\0".encode())
    return found


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("guard", "ending"),
    [
        *((name, ending) for name in GUARDS for ending in ("SIGHUP", "SIGKILL")),
        *(("unguarded", ending) for ending in ("SIGINT", "SIGTERM", "evidence")),
    ],
    indirect=["guard"],
)
def test_nothing_outlives_the_check(guard, disk, tmp_path, ending):
    token = uuid.uuid4().hex
    source = f"""if True:
        import multiprocessing.shared_memory, signal, subprocess, sys, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        memory = multiprocessing.shared_memory.SharedMemory({token!r}, create=True, size=1000)
        waits = [sys.executable, "-c", "import time; time.sleep(600)", {token!r}]
        subprocess.Popen(waits), subprocess.Popen(waits, start_new_session=True, env={{}})
    \n"""
    write("train.py", source + (PLAYS if ending == "evidence" else "time.sleep(600)"))
    (tmp_path / "tmp").mkdir()
    before = contents(disk)
    with subprocess.Popen(
        in_a_new_process(guard, "--json", "--", sys.executable, "train.py"),
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        stdout=subprocess.PIPE,
        preexec_fn=partial(signal.signal, signal.SIGHUP, signal.SIG_DFL),  # In case of nohup.
    ) as check:
        if ending == "evidence":
            assert json.loads(check.stdout.read())["trace"]["steps"] > 0
        else:
            assert wait_until(lambda: len(sleepers(token)) == 2)
            check.send_signal(getattr(signal, ending))
            check.stdout.read()
    assert check.returncode == {"evidence": 3, "SIGKILL": -9}.get(ending, 130)
    assert wait_until(lambda: not any((tmp_path / "tmp").iterdir()))
    assert not sleepers(token)
    assert not (SHARED_MEMORY / token).exists()
    assert contents(disk) == before
