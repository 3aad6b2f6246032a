"""The preloaded library and the dynamic loader: symbol versions, and ways to load libibverbs."""
import errno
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


PLUGIN_HOST = """#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv)
{
    void *plugin = NULL;

    while (*++argv)
        if (**argv == '-')
            dlclose(plugin);
        else if ((plugin = dlopen(*argv, RTLD_NOW)))
            printf("%d ", ((int (*)(void))dlsym(plugin, "go"))());
}"""


def build(host, name, source, *options):
    subprocess.run(["cc", "-O2", "-fPIC", "-o", name, "-xc", "-", "-xnone", "-Wl,-rpath,$ORIGIN",
                    *options, "-ldl", "-pthread"], input=source, text=True, cwd=host.folder,
                   check=True)


def build_copy(host, name, number):
    """A stand-in for libibverbs, which ibv_fork_init() tells from the others."""
    (host.folder / "map").write_text("IBVERBS_1.1 { ibv_*; };")
    build(host, name, f"int ibv_fork_init(void) {{ return {number}; }}", "-shared",
          f"-Wl,-soname,{name},--version-script=map")


@pytest.mark.plain
@pytest.mark.parametrize("options", [[], ["--trace"]])
def test_a_first_call_while_a_destructor_waits_for_it(host, options):
    host.options = options
    build(host, "host", PLUGIN_HOST)
    build(host, "plugin.so", """#include <infiniband/verbs.h>
        static pthread_t thread;
        static void *work(void *unused) { ibv_fork_init(); return NULL; }
        int go(void) { return 1; }
        __attribute__((destructor)) static void end(void)
        {
            pthread_create(&thread, NULL, work, NULL);
            pthread_join(thread, NULL);
        }""", "-shared", "-libverbs")
    assert host.run("./host", "./plugin.so", "-").stdout == "1 "


@pytest.mark.plain
@pytest.mark.parametrize("call, steps, output", [
    ("-ibv_fork_init()", "./1.so ./2.so ./1.so", "-1 -2 -1 "),
    ("ibv_fork_init()", "./1.so - ./2.so - ./1.so", "1 2 1 "),  # a tail call
])
def test_each_plugin_reaches_its_own_copy_of_libibverbs(host, call, steps, output):
    build(host, "host", PLUGIN_HOST)
    for number in (1, 2):
        build_copy(host, f"libibverbs-{number}.so.1", number)
        build(host, f"{number}.so", f"int ibv_fork_init(void); int go(void) {{ return {call}; }}",
              "-shared", f"libibverbs-{number}.so.1")
    assert host.run("./host", *steps.split()).stdout == output


@pytest.mark.plain
def test_a_wrapper_without_its_library_fails(host):
    build(host, "probe", """#define _GNU_SOURCE
        #include <dlfcn.h>
        int main(void)
        {
            return ((int (*)(void))dlvsym(RTLD_DEFAULT, "ibv_fork_init", "IBVERBS_1.1"))();
        }""")
    host.run("./probe", status=errno.ENOSYS)


@pytest.mark.plain
def test_a_trace_keeps_to_the_programs_run_path(host):
    build_copy(host, "libibverbs.so.1", 7)
    build(host, "program", """#include <dlfcn.h>
        int main(void)
        {
            return ((int (*)(void))dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_fork_init"))();
        }""")
    host.options = ["--trace"]
    assert "ibv_fork_init() = 7" in host.run("./program", status=7).stderr
