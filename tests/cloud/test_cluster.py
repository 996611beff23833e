"""A standalone master and two workers, whose Python has no library at all, run the bundle."""

import os
import subprocess
import sys
import venv
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pyarrow.parquet as pq
import pyspark
import pytest
import yaml

from basket_spark.storage.run_folder import RunFolder
from tests.cloud.samples import order_lines
from tests.cloud.servers import ROOT, free_port, running, wait_until

SPARK = Path(pyspark.__file__).parent


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """A dry run's bundle, and the properties of its template's steps, pointed at this disk."""
    build = tmp_path_factory.mktemp("build")
    command = [sys.executable, ROOT / "deploy/dataproc/deploy.py", "workflow", "--dry-run"]
    command += ["--project=shop", "--region=r", "--bucket=b", f"--build={build}"]
    command += ["--image", "2.3" if pyspark.__version__ < "4" else "3.0"]
    command += ["--python", "{}.{}".format(*sys.version_info)]
    subprocess.run(command, check=True, env=os.environ | {"PATH": ""})
    text = (build / "workflow.yaml").read_text()
    uploaded = yaml.safe_load(text)["jobs"][0]["pysparkJob"]["mainPythonFileUri"].rpartition("/")[0]
    return yaml.safe_load(text.replace(uploaded, (build / "bundle").as_uri()))["jobs"][0][
        "pysparkJob"
    ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, bundle, emulators):
    """`submit(*arguments, log=...)` starts a verb on it; `servers` are its processes."""
    home, port = tmp_path_factory.mktemp("cluster"), free_port()
    venv.create(home / "bare", symlinks=True)
    (home / "tmp").mkdir()
    python, url = home / "bare/bin/python", f"spark://127.0.0.1:{port}"
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PY", "NUMBA", "SPARK"))}
    env |= {
        "SPARK_HOME": str(SPARK),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(home / "tmp"),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1",
        "PYSPARK_PYTHON": str(python),
        "TMPDIR": str(home / "tmp"),
    }
    for name in ("basket_spark", "numpy"):
        found = subprocess.run([python, "-c", f"import {name}"], cwd=home, env=env, stderr=-3)
        assert found.returncode

    def daemon(kind, name, *arguments, port=None):
        command = [SPARK / "bin/spark-class", f"org.apache.spark.deploy.{kind}", *arguments]
        command[2:2] = ["--host", "127.0.0.1", "--webui-port", 0]
        return stack.enter_context(running(command, home / f"{name}.log", env, port))

    def submit(*arguments, log):
        properties = bundle["properties"] | {
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.executor.memory": "600m",
            "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
            "spark.cores.max": "2",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.basket.shards": "4",
            "spark.sql.shuffle.partitions": "4",
        }
        command = [SPARK / "bin/spark-submit", "--master", url]
        command += ["--driver-java-options", "-XX:TieredStopAtLevel=1"]
        command += ["--py-files", *bundle["pythonFileUris"], "--archives", *bundle["archiveUris"]]
        command += [part for pair in properties.items() for part in ("--conf", "=".join(pair))]
        return running([*command, bundle["mainPythonFileUri"], *arguments], log, env)

    with ExitStack() as stack:
        servers = [daemon("master.Master", "master", "--port", port, port=port)]
        for name in ("one", "two"):
            limits = ["--cores", 1, "--memory", "1g", "--work-dir", home / name]
            servers.append(daemon("worker.Worker", name, *limits, url))
        yield SimpleNamespace(submit=submit, servers=servers, home=home)


def family(processes):
    parents = [psutil.Process(process.pid) for process in processes]
    return parents + [child for parent in parents for child in parent.children(recursive=True)]


@pytest.mark.cluster
def test_results_equal_local_modes_though_an_executor_is_killed(cluster, cli, dataset, tmp_path):
    lines, log = order_lines(6000, 60), tmp_path / "log"
    (tmp_path / "lines").mkdir()
    for part, start in enumerate(range(0, len(lines), 7001)):  # which cuts through baskets
        pq.write_table(lines.slice(start, 7001), tmp_path / "lines" / f"{part}.parquet")
    mine = ["mine", tmp_path / "lines", "--min-count", 5, "--out"]

    def mined():
        assert driver.poll() is None, log.read_text()
        return "Counting each pair's customers" in log.read_text()

    with cluster.submit(*mine, tmp_path / "cluster", "--to", dataset.url, log=log) as driver:
        wait_until(mined, "the executors to hold the baskets and the itemsets", 400)
        children = psutil.Process(cluster.servers[1].pid).children()
        (executor,) = (child for child in children if child.name() == "java")
        executor.kill()
        addresses = set()
        for process in family([*cluster.servers, driver]):
            with suppress(psutil.Error):
                addresses |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
        assert driver.wait(400) == 0, log.read_text()[-5000:]
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert "Lost executor" in log.read_text(), log.read_text()[-5000:]
    assert all(list((cluster.home / name).glob("app-*/*")) for name in ("one", "two"))

    assert cli(*mine, tmp_path / "local").code == 0
    local, remote = (RunFolder(tmp_path / name).run("mine") for name in ("local", "cluster"))
    assert remote.manifest["ledger"] == local.manifest["ledger"] and remote.tables == local.tables
    for name in local.tables:
        rows = sorted(map(str, local.read(name).to_pylist()))
        assert rows and sorted(map(str, remote.read(name).to_pylist())) == rows
    published = dataset.query("select count(*) as n from `{}.rules`")
    assert published == [{"n": local.manifest["rows"]["rules"]}]

    with cluster.submit("report", (tmp_path / "cluster").as_uri(), log=log) as driver:
        assert driver.wait(200) == 0, log.read_text()[-5000:]  # its page and scripts are in the zip
    assert "sku 59" in (tmp_path / "cluster/report.html").read_text()
