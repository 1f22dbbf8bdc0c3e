"""Flower's simulation runtime. Ray only ever starts in a namespace with nothing but loopback."""

import importlib.util
import shutil
from tempfile import TemporaryDirectory

import pytest
from hedgerow.core.errors import SettingError
from hedgerow.runtime.cluster import worker_resources
from hedgerow.runtime.flower_flags import as_overrides
from support import ROOT
from support.namespaces import Namespace, environment, eventually


@pytest.fixture
def machine():
    if not importlib.util.find_spec("ray"):
        pytest.skip("Ray is missing. Run `pip install '.[simulation]'`.")
    with Namespace() as machine:
        yield machine


@pytest.fixture
def succeed(machine, tmp_path):
    """Runs a command. Ray keeps its sockets, and the address of its last cluster, in a short path of the test's own."""

    def succeed(*command):
        log, variables = tmp_path / f"{command[0]}.log", environment(tmp_path / "home") | {"RAY_TMPDIR": scratch}
        assert machine.start(command, log, env=variables).wait(600) == 0, log.read_text()

    with TemporaryDirectory(dir="/tmp") as scratch:
        yield succeed
        machine.kill()


def simulate(succeed, overrides, backend):
    config = " ".join([*overrides, "out=run"])
    succeed("flower-simulation", "--app=.", "--num-supernodes=4", "--run-config", config, "--backend-config", backend)


def test_two_workers_give_the_model_of_the_local_runtime_and_leave_nothing(machine, succeed, reference, tmp_path):
    simulate(succeed, reference.overrides, '{"init_args": {"num_cpus": 2}}')
    eventually(lambda: not machine.processes(), "Ray's processes to end", seconds=30)
    reference.check(tmp_path / "run")


def test_it_joins_a_running_cluster_and_leaves_it_running(machine, succeed, reference, tmp_path):
    succeed("ray", "start", "--head", "--num-cpus=1", "--include-dashboard=false", "--disable-usage-stats")
    simulate(succeed, reference.overrides, '{"init_args": {"address": "127.0.0.1:6379"}}')
    reference.check(tmp_path / "run")
    assert machine.processes()


def test_flwr_run_gives_it_too(succeed, reference, tmp_path):
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    config = f'overrides="{" ".join(reference.overrides)} out={tmp_path}/run"'
    flags = ["--stream", "--federation-config", "num-supernodes=4", "--run-config", config]
    succeed("flwr", "run", ".", *flags)
    reference.check(tmp_path / "run")


def test_the_old_flags_become_overrides(tmp_path):
    backend = '{"client-resources": {"num-gpus": 0.5}, "init_args": {"address": "head:6379", "num_cpus": 2}}'
    assert as_overrides(tmp_path, 7, ['num-server-rounds=5 strategy="krum"'], backend) == [
        *("rounds=5", "strategy=krum", "sites=7", "runtime=simulation"),
        *("runtime.gpus=0.5", 'runtime.address="head:6379"', "runtime.ray={num_cpus:2}"),
    ]


@pytest.mark.parametrize(
    ("config", "backend", "cause"),
    [("rounds", "{}", "not KEY=VALUE"), ("a='", "{}", "quotes"), ("", "[]", "not JSON"), ("", '{"a": {}}', "has a")],
)
def test_bad_flags_are_explained(tmp_path, config, backend, cause):
    with pytest.raises(SettingError, match=cause):
        as_overrides(tmp_path, 4, [config], backend)


@pytest.mark.parametrize(("cores", "cards", "sites"), [(16, 1, 10), (3, 1, 10), (64, 8, 100), (16, 2, 4)])
def test_by_default_every_worker_gets_a_share_of_a_gpu(cores, cards, sites):
    share = worker_resources([{"CPU": cores, "GPU": cards}], sites, None, None)
    workers = cores // share["num_cpus"]
    assert min(sites, cores) <= workers <= cards * int(1 / share["num_gpus"])


def test_a_worker_that_fits_nowhere_is_refused():
    with pytest.raises(SettingError, match="0 GPUs"):
        worker_resources([{"CPU": 2}], 4, None, 1)
