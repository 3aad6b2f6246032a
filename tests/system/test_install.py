"""What is shipped: the installed tree, the Debian package, the examples and the manual."""
import re
import shutil
import subprocess

import pytest

from testbed import BUILD, REPOSITORY

COMPLETE = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_uroce
echo "${COMPREPLY[@]}"
"""
BUSY_APT = """
mkdir "tried-$1" 2>/dev/null && echo "E: Could not get lock /var/lib/apt/lists/lock" >&2 && exit 100
case $* in *dpkg-dev*) echo "E: Unable to locate package dpkg-dev" >&2; exit 100 ;; esac
echo "$1"
"""


def output_of(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, umask=0o022).stdout


@pytest.fixture
def installed(host):
    """Installed in one place, then moved to another."""
    output_of("cmake", "--install", BUILD, "--prefix", host.folder / "first")
    return (host.folder / "first").rename(host.folder / "moved here")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    deb, = folder.glob("uroce_*.deb")
    return deb


def assert_demo_runs_from(prefix, host):
    """Every other copy of uroce is covered up, in this host's mount namespace alone."""
    for folder in (host.testbed.folder / "bin", host.testbed.folder / "lib", BUILD, REPOSITORY):
        host.admin("mount", "-t", "tmpfs", "tmpfs", folder)
        assert host.admin("ls", "-A", folder) == ""
    demo = host.spawn(*host.testbed.sanitizer, prefix / "share/uroce/examples/demo").finish()
    assert re.search(r"^ *1048576 +2000 ", demo.stdout, re.MULTILINE), str(demo)
    assert "tx_bytes" in demo.stdout and "Wrote 2000 MiB" in demo.stdout, str(demo)


def test_moved_installation_runs_the_demo(host, installed):
    assert_demo_runs_from(installed, host)


def test_package_runs_the_demo(host, package):
    output_of("dpkg-deb", "--extract", package, host.folder / "root")
    assert_demo_runs_from(host.folder / "root/usr", host)


def test_package_depends_on_what_it_loads(package):
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    for name in ("libc6", "libdeflate", "libdw", "libjansson", "libmnl", "libncursesw",
                 "libpcap", "libibverbs1", "ibverbs-providers"):
        assert name in depends


def test_example_program(host):
    program = host.folder / "write"
    output_of("cc", "-Wall", "-Wextra", "-Werror", "-o", program, REPOSITORY / "examples/write.c",
              "-libverbs")
    assert host.run(program).stdout == 'uroce0 carried "hello over RDMA"\n'


def test_installing_packages_waits_for_a_busy_apt(tmp_path):
    """Stand-ins: no package is installed, and each apt-get command finds a lock at first."""
    for name, script in {"dpkg-query": "exit 1", "apt-get": BUSY_APT}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o755)

    def install(group):
        return subprocess.run([REPOSITORY / "tools/install-packages", group], cwd=tmp_path,
                              env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, capture_output=True,
                              text=True, timeout=30)

    waited = install("demo")
    assert waited.returncode == 0 and waited.stdout.split() == ["update", "install"]
    assert waited.stderr.count("waiting for apt: E: Could not get lock") == 2
    failed = install("deb")
    assert failed.returncode and "Unable to locate" in failed.stderr
    assert "waiting" not in failed.stderr


def commands_and_options(host):
    """Each command in the help, with the options in its own."""
    commands = re.findall(r"^  ([a-z]+) ", host.uroce("--help").stdout, re.MULTILINE)
    assert {"run", "doctor"} <= set(commands)
    return {name: set(re.findall(r"--[a-z]+(?:-[a-z]+)*", host.uroce(name, "--help").stdout))
            for name in commands}


def complete(host, script, *words):
    program = host.spawn("bash", "-c", COMPLETE, "bash", script, "uroce", *words).finish()
    return set(program.stdout.split())


def test_manual_page_names_every_command_and_option(host, installed):
    page = host.spawn("man", "--warnings", "--local-file", installed / "share/man/man1/uroce.1")
    assert page.finish().stderr == ""
    for name, options in commands_and_options(host).items():
        assert re.search(rf"^ +uroce {name}\b", page.stdout, re.MULTILINE), name
        assert options <= set(re.findall(r"--[a-z]+(?:-[a-z]+)*", page.stdout)), name


def test_completion_names_every_command_and_option(host, installed):
    script = installed / "share/bash-completion/completions/uroce"
    commands = commands_and_options(host)
    assert complete(host, script, "") == {*commands, "--help", "--version"}
    for name, options in commands.items():
        words = ["list"] if name == "fault" else []
        assert options <= complete(host, script, name, *words, "--"), name


@pytest.mark.parametrize("line, expected", [
    ("run --limit mr = 4 -- ibv_devin", {"ibv_devinfo"}),
    ("run --stats --fault dr", {"drop"}),
    ("link mem", {"member0", "member1"}),
    ("stat --device u", {"uroce0"}),
    ("explain rx_icrc", {"rx_icrc_encapsulated"}),
])
def test_completion_of_values(host, line, expected):
    host.up("--bond", "2")
    script = shutil.copy(REPOSITORY / "packaging/uroce.bash", host.folder)
    assert complete(host, script, *line.split()) == expected
