"""The MPIs that the build found, and jobs on them. The fixture `mpi` runs a test once for each."""

import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

HANG_SECONDS = int(os.environ.get("PLAIT_HANG_SECONDS", "300"))

# Jobs run as any user, with more ranks than cores, and on this machine alone. MPI's libraries leak, and
# preloading puts a library ahead of the sanitizer's.
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^openib,ofi,uct",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "UCX_MEM_EVENTS": "no",
    "UCX_LOG_LEVEL": "error",
    "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0:verify_asan_link_order=0",
}


@dataclass(frozen=True)
class Mpi:
    name: str  # "openmpi" or "mpich", perhaps with a number
    mpicc: Path
    folder: Path  # of the libraries and programs that were built for it

    @property
    def mpiexec(self):
        return self.mpicc.with_name(self.mpicc.name.replace("mpicc", "mpiexec"))

    @property
    def is_open_mpi(self):
        return self.name.startswith("openmpi")

    @property
    def preload(self):
        """LD_PRELOAD for the interposer. A sanitizer's library must come first in a program without it."""
        library = self.folder / "libplait_mpi.so"
        needed = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
        return ":".join([*re.findall(r"=> (\S*libasan\S*)", needed), str(library)])

    def launch(self, *arguments, within=(), cwd=None):
        """The finished mpiexec. A job that hangs is ended with all its ranks, and fails the test."""
        command = [str(part) for part in (*within, self.mpiexec, *arguments)]
        variables = {**os.environ, **ENVIRONMENT}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=variables, cwd=cwd, text=True, errors="replace", **pipes) as job:
            try:
                output, errors = job.communicate(timeout=HANG_SECONDS)
            except subprocess.TimeoutExpired:
                job.send_signal(signal.SIGTERM)  # which mpiexec hands on
                try:
                    output, errors = job.communicate(timeout=10)
                finally:
                    job.kill()
                raise AssertionError(f"the job hung\n{output}{errors}") from None
        return subprocess.CompletedProcess(command, job.returncode, output, errors)

    def run(self, ranks, *command, env=None, hosts=None, cwd=None):
        """Runs the command on each rank, with these variables. `hosts` has each rank's PLAIT_HOST."""
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        if hosts is None:
            return self.launch("-n", ranks, "env", *settings, *command, cwd=cwd)
        assert len(hosts) == ranks
        parts = [[":", "-n", 1, "env", *settings, f"PLAIT_HOST={host}", *command] for host in hosts]
        return self.launch(*[word for part in parts for word in part][1:], cwd=cwd)

    def ok(self, ranks, *command, **options):
        """The finished job, which must have succeeded."""
        return succeeded(self.run(ranks, *command, **options))

    def compile(self, sources, program, *flags):
        """With CC if it is set, so that the sanitizers see generated code too."""
        shown = subprocess.run([self.mpicc, "-show"], capture_output=True, text=True, check=True).stdout
        theirs = [re.sub("^-I", "-isystem", word) for word in shown.split()[1:]]
        theirs += [f"-Wl,-rpath,{word[2:]}" for word in theirs if word.startswith("-L")]
        strict = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
        command = [*(os.environ.get("CC") or "cc").split(), *strict, *flags, *sources, "-o", program, *theirs]
        succeeded(subprocess.run(command, capture_output=True, text=True))
        return program


def succeeded(done):
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def found_mpis(build):
    listing = build / "mpi" / "found.tsv"
    rows = [line.split("\t") for line in listing.read_text().splitlines()] if listing.exists() else []
    return [Mpi(name, Path(shutil.which(mpicc) or mpicc), build / "mpi" / name) for name, mpicc in rows]


def report_of(done, rank=0):
    """What PLAIT_MPI_REPORT printed, as {("Allreduce", "Plait" or a reason): calls}."""
    lines = re.findall(
        rf"^plait: rank {rank}: MPI_(\w+): (\d+) by (?:Plait|MPI \((.+)\))$", done.stderr, re.M
    )
    return Counter({(call, reason or "Plait"): int(count) for call, count, reason in lines})
