"""Debian's cross tools, and the two emulators that run what they build.

Both emulators have execute(command, cwd), which acts as subprocess.run would on an AArch64 machine.
A command may start with `env NAME=VALUE...`.
"""

import functools
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import support

DEBIAN = support.BUILD.parent / "debian"
ROOT = DEBIAN / "root"
TIMEOUT_S = 240

# With BTI and pointer authentication, the latter by a hash that is quick to emulate.
NEWEST_CPU = "max,pauth-impdef=on"
GCC = ["aarch64-linux-gnu-gcc", f"--sysroot={ROOT}"]
RUST_TARGET = ["--target=aarch64-unknown-linux-gnu", f"-Clinker={GCC[0]}", f"-Clink-arg={GCC[1]}"]
TOOLS = {
    "gcc": GCC,
    "g++": ["aarch64-linux-gnu-g++", f"--sysroot={ROOT}"],
    "clang++": ["/usr/bin/clang++", "--target=aarch64-linux-gnu"],
    "clang++-19": ["/usr/bin/clang++-19", "--target=aarch64-linux-gnu"],
    "nm": ["aarch64-linux-gnu-nm"],
    "objcopy": ["aarch64-linux-gnu-objcopy"],
    "go": ["env", "GOARCH=arm64", "CGO_ENABLED=1", f"CC={shlex.join(GCC)}", "/usr/bin/go"],
    # std::hint::black_box is still unstable in Debian 12's Rust.
    "rustc": ["env", "RUSTC_BOOTSTRAP=1", "/usr/bin/rustc", "-Zcrate-attr=feature(bench_black_box)"]
    + [f"--sysroot={ROOT}/usr", *RUST_TARGET],
}
NOT_FOR_RUNNING = "share include gconv *.a rustlib librustc* libLLVM* libz3* libicu*".split()
FLAGS = {"-fcf-protection=full": "-mbranch-protection=standard"}


def cross(command, **options):
    """Runs the cross version of the tool that `command` starts with."""
    tool, *arguments = command
    words = TOOLS[tool]
    if any(support.needs_current_rust(Path(argument)) for argument in arguments):
        words = [support.toolchain("cross-rust", "rustc"), *RUST_TARGET]
    return support.run([*words, *(FLAGS.get(a, a) for a in arguments)], **options)


@functools.cache
def library_for_qemu_user():
    """A copy of the library, beside a monitor that this machine's kernel can start."""
    folder = support.scratch_directory()
    support.copy_library(folder)
    qemu = [shutil.which("qemu-aarch64"), "-L", str(ROOT), str(support.MONITOR)]
    (folder / support.MONITOR.name).write_text(f"#!/bin/sh\nexec {shlex.join(qemu)}\n")
    return folder / support.LIBRARY.name


class QemuUser:
    """One process on the host's kernel: no exec, no seccomp filter, no perf event."""

    def execute(self, command, cwd=None):
        words = [str(word) for word in command]
        prefix, settings = [], []
        if "env" in words:
            prefix, words = words[: words.index("env")], words[words.index("env") + 1:]
            while "=" in words[0]:
                settings.append(words.pop(0))
        # qemu passes its own environment on, but the loader's settings must not act on qemu.
        library = str(library_for_qemu_user())
        settings = [re.sub(r"[^=: ]*/libhwprof\.so", library, s) for s in settings]
        ours = [s for s in settings if not s.startswith("LD_")]
        loader = [word for s in settings if s.startswith("LD_") for word in ("-E", s)]
        if (ROOT / words[0].lstrip("/")).is_file():
            words[0] = ROOT / words[0].lstrip("/")
        qemu = ["env", *ours, "qemu-aarch64", "-cpu", NEWEST_CPU, "-L", ROOT, *loader]
        return support.run([*prefix, *qemu, *words], cwd=cwd, timeout=TIMEOUT_S)


class QemuSystem:
    """A machine that boots Debian's kernel. Only the folder `cwd` goes in and comes back.

    An instruction takes one cycle and one nanosecond there, however busy the host is.
    """

    def __init__(self, folder, cpu):
        self.folder, self.cpu, self.process = folder, cpu, None
        self.disk = folder / "disk"
        self.disk.touch()
        os.truncate(self.disk, 1 << 30)
        shutil.copy(Path(__file__).parent / "init", folder)
        pack = "cpio --quiet -o -H newc"
        needless = " -o ".join(f"-name '{name}'" for name in NOT_FOR_RUNNING)
        script = f"""
            set -eo pipefail
            (cd "$1" && find . \\( {needless} \\) -prune -o -print | {pack}) >initrd
            echo init | {pack} >>initrd"""
        support.run(["bash", "-c", script, "-", ROOT], cwd=folder, check=True)

    def boot(self):
        self.process = subprocess.Popen(
            ["qemu-system-aarch64", "-M", "virt", "-m", "1536", "-nic", "none"]
            + ["-cpu", self.cpu, "-icount", "shift=0,sleep=off"]
            + ["-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot"]
            + ["-kernel", DEBIAN / "vmlinuz", "-initrd", self.folder / "initrd"]
            + ["-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests"]
            + ["-drive", f"if=none,id=disk,format=raw,cache=unsafe,file={self.disk}"]
            + ["-device", "virtio-blk-device,drive=disk"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.wait_until_ready()

    def close(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
        self.process = None

    def wait_until_ready(self):
        console, deadline = b"", time.monotonic() + TIMEOUT_S
        while b"machine ready" not in console:
            left = max(0, deadline - time.monotonic())
            ready = select.select([self.process.stdout], [], [], left)[0]
            if not (ready and (more := self.process.stdout.read(4096))):
                self.close()
                raise AssertionError(f"the machine stopped answering: {console[-2000:]!r}")
            console += more

    def execute(self, command, cwd):
        if not self.process:
            self.boot()
        words = [str(word) for word in command]
        if words[0] == "setpriv":  # util-linux's, not the shell's own
            words[0] = "/usr/bin/setpriv"
        (self.folder / "job").write_text(f"exec {shlex.join(words)}\n")
        inside = str(cwd).lstrip("/")
        pack = ["tar", "-cS", "-C", self.folder, "job", "-C", "/", inside]
        with open(self.disk, "r+b") as disk:
            subprocess.run(pack, stdout=disk, check=True)
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write(f"{cwd}\n".encode())
        self.wait_until_ready()
        self.process.send_signal(signal.SIGSTOP)  # its clock never rests, so idling takes a CPU
        unpack = ["tar", "-xmf", self.disk, "-C", self.folder, "result", "-C", "/", inside]
        support.run(unpack, check=True)

        status, stdout, stderr = (
            (self.folder / "result" / name).read_text(errors="replace")
            for name in ("status", "stdout", "stderr")
        )
        signal_number = int(status) - 128
        killed = 0 < signal_number < signal.NSIG
        returncode = -signal_number if killed else int(status)
        return subprocess.CompletedProcess(words, returncode, stdout, stderr)
