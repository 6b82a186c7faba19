"""Runs a command under a unit's system call filter: `python -m support.syscalls FILTER... -- COMMAND...`.

Each FILTER is the value of one `SystemCallFilter=` line. As in the units, any other call fails with EPERM.
"""

import ctypes
import ctypes.util
import errno
import os
import subprocess
import sys

LIBSECCOMP = ctypes.util.find_library("seccomp")
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000


def allowed_by(filters):
    """Lines apply in order, and one that starts with `~` takes calls away."""
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter"], text=True)
    blocks = [[line.strip() for line in block.splitlines()] for block in listing.strip().split("\n\n")]
    groups = {name: [line for line in lines if not line.startswith("#")] for name, *lines in blocks}

    def calls(names):
        return {call for name in names for call in (calls(groups[name]) if name[0] == "@" else [name])}

    allowed = set()
    for line in filters:
        named = calls(line.removeprefix("~").split())
        allowed = allowed - named if line.startswith("~") else allowed | named
    return allowed


def allow_only(calls):
    """Holds for this process and all that it starts."""
    seccomp = ctypes.CDLL(LIBSECCOMP)
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(FAIL_WITH | errno.EPERM))
    for call in calls:
        # systemd lists the calls of every architecture.
        if (number := seccomp.seccomp_syscall_resolve_name(call.encode())) >= 0:
            assert seccomp.seccomp_rule_add_array(rules, ALLOW, number, 0, None) == 0
    assert seccomp.seccomp_load(rules) == 0


if __name__ == "__main__":
    split = sys.argv.index("--")
    allow_only(allowed_by(sys.argv[1:split]))
    os.execvp(sys.argv[split + 1], sys.argv[split + 1 :])
