"""A two-node Slurm cluster on the loopback interface, with all its files in one directory."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack

from harness import wait_until

SEARCH_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
NODE_NAMES = ("n1", "n2")
CONFIG_TEMPLATE = """\
ClusterName=lehr
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={directory}/munge.socket,cred_expire=5
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/%n
SlurmctldPidFile={directory}/controller.pid
SlurmdPidFile={directory}/%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillWait=2
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2 RealMemory=1000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 RealMemory=1000
PartitionName=main Nodes=n1,n2 Default=YES State=UP
"""


def is_slurm_installed():
    executables = ("munged", "slurmctld", "slurmd", "srun")
    return all(shutil.which(name, path=SEARCH_PATH) for name in executables)


def find_free_ports(port_count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(port_count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


class SlurmCluster:
    """Runs munged, slurmctld and one slurmd per node. Clients need `env` to reach the cluster."""

    def __init__(self, directory):
        self.directory = directory
        self.env = {"PATH": SEARCH_PATH, "SLURM_CONF": str(directory / "slurm.conf")}
        self._daemons = {}

    def start_daemons(self):
        """Returns once both nodes are idle."""
        self._start_munge()
        config = CONFIG_TEMPLATE.format(
            host=socket.gethostname().partition(".")[0],
            ports=find_free_ports(1 + len(NODE_NAMES)),
            user=getpass.getuser(),
            directory=self.directory,
        )
        (self.directory / "slurm.conf").write_text(config)
        self._start_daemon("controller", "slurmctld", "-D")
        for node_name in NODE_NAMES:
            self.start_node(node_name)
        wait_until(
            lambda: self.run_slurm_command("sinfo", "-h", "-N", "-o%t").split() == ["idle", "idle"]
        )

    def start_node(self, node_name):
        (self.directory / node_name).mkdir(exist_ok=True)
        self._start_daemon(node_name, "slurmd", "-D", "-N", node_name)

    def kill_daemon(self, name):
        daemon = self._daemons.pop(name)
        daemon.kill()
        daemon.wait()

    def kill_daemons(self):
        for name in list(self._daemons):
            self.kill_daemon(name)

    def run_slurm_command(self, *command, cwd=None):
        """Returns the command's stdout, and ignores its exit code."""
        return subprocess.run(command, env=self.env, cwd=cwd, capture_output=True, text=True).stdout

    def list_job_ids(self, states="pending,running,completing"):
        return self.run_slurm_command("squeue", "-h", "-t", states, "-o%i").split()

    def wait_for_empty_queue(self):
        wait_until(lambda: not self.list_job_ids(), poll_seconds=0.05)

    def _start_munge(self):
        key_path = self.directory / "munge.key-file"
        key_path.write_bytes(os.urandom(128))
        key_path.chmod(0o600)
        path_options = [
            f"--{name}={self.directory}/munge.{name}"
            for name in ("socket", "key-file", "pid-file", "seed-file")
        ]
        self._start_daemon("munge", "munged", "-Ff", *path_options)
        wait_until((self.directory / "munge.socket").exists)

    def _start_daemon(self, name, *command):
        with open(self.directory / f"{name}.log", "a") as log:
            self._daemons[name] = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
