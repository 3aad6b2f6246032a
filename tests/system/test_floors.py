"""tools/check-floors, on small projects."""
import subprocess
from itertools import combinations

import pytest

from testbed import REPOSITORY

PROJECT = """cmake_minimum_required(VERSION 3.16)
project(sample C)
file(GLOB sources src/*/*.c)
add_library(sample ${sources})
include_directories(src)
"""
CALLS_FIRST = "void f0(void); void f3(void) { f0(); }"


@pytest.fixture
def check(tmp_path):
    def run(files):
        (tmp_path / "CMakeLists.txt").write_text(PROJECT)
        for name, text in files.items():
            path = tmp_path / "src" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        done = subprocess.run([REPOSITORY / "tools/check-floors", tmp_path / "src"],
                              capture_output=True, text=True, timeout=120)
        assert done.returncode == bool(done.stderr), done.stderr
        return done.stderr

    return run


def ring(count, folder="link"):
    return {f"{folder}/{n}.c": f"void f{(n + 1) % count}(void);"
            f"void f{n}(void) {{ f{(n + 1) % count}(); }}" for n in range(count)}


def test_circle_of_three_and_includes_from_below_pass(check):
    assert not check({**ring(3), "base/a.h": "#include <stdio.h>",
                      "link/a.h": '#include "base/a.h"', "link/b.h": '#include "link/a.h"'})


def test_circle_of_four_fails_and_names_its_calls(check):
    complaint = check({**ring(4), "link/outside.c": "void f0(void); void g(void) { f0(); }"})
    assert "4 files call each other in a circle" in complaint
    assert "src/link/3.c calls link/0.c (f0)" in complaint
    assert "outside.c" not in complaint


@pytest.mark.parametrize("files", [
    {"link/3.c": "void f0(void); static void (*const table[])(void) = { f0 };"
                 "void f3(void) { table[0](); }"},
    {"link/2.c": "extern void (*const table[])(void); void f2(void) { table[0](); }",
     "link/3.c": "void f0(void); void (*const table[])(void) = { f0 };"},
    {"link/3.c": '#include "link/a.h"\nvoid f3(void) { hidden(); }',
     "link/a.h": "void f0(void); static inline void hidden(void) { f0(); }"},
    {"link/3.c": "", "base/3.c": CALLS_FIRST},
], ids=["own-table", "anothers-table", "inline-function", "across-folders"])
def test_circle_is_found_however_it_closes(check, files):
    assert "4 files call each other in a circle" in check({**ring(4), **files})


@pytest.mark.parametrize("files", [
    {"link/2.c": "extern int count; void f2(void) { count++; }",
     "link/3.c": "int count = 1;" + CALLS_FIRST},
    {"link/2.c": "int close(int); void f2(void) { close(0); }",
     "link/3.c": 'void f0(void); __attribute__((visibility("default")))'
                 "int close(int fd) { f0(); return 0; }"},
], ids=["variable", "libc"])
def test_what_is_no_call_of_ours_closes_no_circle(check, files):
    assert not check({**ring(4), **files})


def test_wrong_includes_and_unknown_folders_are_named(check):
    complaint = check({**ring(2), "base/a.h": '#include "link/a.h"', "attic/a.h": "",
                       "link/a.h": '#include "mgmt/a.h"\n#include "b.h"\n#include <../x/c.h>'})
    assert complaint.splitlines() == [
        "src/attic/ is on no floor; add it to tools/check-floors",
        "src/base/a.h:1: base/ may not include link/a.h, which is not on a lower floor",
        "src/link/a.h:1: link/ may not include mgmt/a.h, which is not on a lower floor",
        "src/link/a.h:2: name b.h by its path from src/",
        "src/link/a.h:3: name ../x/c.h by its path from src/"]


def test_a_process_is_built_from_the_transport_up(check):
    order = ["transport", "client", "progress", "objects", "verbs", "uapi", "preload"]
    includes = "\n".join(f'#include "{folder}/a.h"' for folder in order)
    complaint = check({**ring(2), **{f"{folder}/a.h": includes for folder in order}})
    refused = {(line.split()[1], line.split()[5]) for line in complaint.splitlines()}
    assert refused == {(f"{lower}/", f"{upper}/a.h,") for lower, upper in combinations(order, 2)}


def test_file_that_does_not_compile_is_not_passed_over(check):
    assert "cannot find the calls" in check({"link/0.c": "not C"})
