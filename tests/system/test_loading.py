"""The preloaded library and the dynamic loader: symbol versions, and ways to load libibverbs."""
import shutil
import subprocess

import pytest

CARRIED = "uroce0 carried the message\n"


def test_each_version_of_a_libc_function_keeps_its_behaviour(host):
    plain = host.spawn(*host.testbed.sanitizer, "libc_versions").finish().stdout
    assert "new realpath: /usr\n" in plain and "old quick_exit: 1\n" in plain
    assert host.run("libc_versions").stdout == plain


# Sanitizers refuse RTLD_DEEPBIND, and call dlopen() in their own name.
@pytest.mark.plain
@pytest.mark.parametrize("way", ["dlopen", "deepbind", "lazy-deepbind"])
def test_libibverbs_from_the_programs_own_run_path(host, way):
    library = subprocess.run(["cc", "-print-file-name=libibverbs.so.1"], capture_output=True,
                             text=True, check=True).stdout.strip()
    program = shutil.copy(host.testbed.folder / "programs/dlopen_verbs", host.folder)
    (host.folder / "plugins").mkdir(0o755)
    (host.folder / "plugins/libprivate.so").symlink_to(library)
    for name in ("libprivate.so", "$ORIGIN/plugins/libprivate.so"):
        assert host.run(program, name, env={"LOAD_BY": way}).stdout == CARRIED


@pytest.mark.plain
def test_a_deeply_bound_librdmacm_finds_the_device(host):
    script = """if True:
        import ctypes, os
        library, count = ctypes.CDLL("librdmacm.so.1", os.RTLD_DEEPBIND), ctypes.c_int()
        library.rdma_get_devices(ctypes.byref(count))
        print(count.value, library.rdma_create_event_channel() != 0)"""
    assert host.run("python3", "-c", script).stdout == "1 True\n"


@pytest.mark.plain
def test_a_namespace_of_its_own_gets_a_reason(host):
    program = host.run("dlopen_verbs", "libibverbs.so.1", env={"LOAD_BY": "dlmopen"}, status=1)
    assert "use dlopen()" in program.stderr
