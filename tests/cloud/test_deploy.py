"""The workflow templates and the deploy command. gcloud is a script that notes its arguments."""

import json
import os
import re
import subprocess
import sys
import zipfile
from functools import reduce

import pyarrow.parquet as pq
import pytest
import yaml
from google.cloud import dataproc_v1
from google.protobuf import json_format

from basket_spark.storage.run_folder import RunFolder
from basket_spark.tables import TABLES
from tests.cloud.samples import counts_in, order_lines, pair_counts
from tests.cloud.servers import ROOT

DEPLOY = ROOT / "deploy" / "dataproc"
CLOUD = ["--project", "shop", "--region", "europe-west1", "--bucket", "gs://tools"]
RUN = {"INPUT": "bq://shop.sales.lines", "OUT": "gs://runs/a,b", "TO": "bq://shop.baskets"}


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    """Run deploy.py, but for installing the libraries. Returns its code and gcloud's calls."""
    monkeypatch.syspath_prepend(DEPLOY)
    import bundle

    import deploy

    calls, gcloud = tmp_path / "calls", tmp_path / "bin" / "gcloud"
    gcloud.parent.mkdir()
    gcloud.write_text(
        f"#!{sys.executable} -S\nimport json, sys\n"
        f"seen = open({str(calls)!r}).read()\n"
        f"print(json.dumps(sys.argv[1:]), file=open({str(calls)!r}, 'a'))\n"
        "sys.exit('describe' in sys.argv and 'create' not in seen)\n"
    )
    gcloud.chmod(0o755)
    calls.touch()
    monkeypatch.setenv("PATH", str(gcloud.parent))  # so that the real one cannot be found
    monkeypatch.setattr(bundle, "_install", lambda *_: None)  # the cluster's test covers that

    def run(action, *arguments):
        before = len(calls.read_text().splitlines())
        try:
            code = deploy.main([action, *CLOUD, "--build", str(tmp_path), *arguments])
        except SystemExit as stop:
            code = stop.code
        return code, [json.loads(line) for line in calls.read_text().splitlines()[before:]]

    return run


def instantiate(template, values):
    """Check a template against Dataproc's types and rules, and put in its parameters."""
    json_format.ParseDict(template, dataproc_v1.WorkflowTemplate.pb()())
    assert 600 <= int(template["dagTimeout"].removesuffix("s")) <= 86400
    steps = {}
    for job in template["jobs"]:
        assert re.fullmatch(r"[A-Za-z0-9][\w-]{1,48}[A-Za-z0-9]", job["stepId"])
        assert (
            set(job.get("prerequisiteStepIds", ())) <= steps.keys() and job["stepId"] not in steps
        )
        assert job["pysparkJob"]["mainPythonFileUri"].endswith(".py")
        steps[job["stepId"]] = job
    if managed := template["placement"].get("managedCluster"):
        assert re.fullmatch(r"[a-z0-9-]{2,35}", managed["clusterName"])
        assert managed["config"]["gceClusterConfig"]["internalIpOnly"]
    fields = [field for parameter in template["parameters"] for field in parameter["fields"]]
    assert len(fields) == len(set(fields))
    for parameter in template["parameters"]:
        assert re.fullmatch(r"[A-Z_][A-Z0-9_]{0,39}", parameter["name"]) and parameter["fields"]
        for field in parameter["fields"]:
            *path, last = (int(k) if k.isdigit() else k for k in re.findall(r"[\w-]+", field))
            parent = reduce(lambda part, key: part[key], path, template | {"jobs": steps})
            assert parent[last].upper() == parameter["name"]
            parent[last] = values[parameter["name"]]
    return {name: job["pysparkJob"] for name, job in steps.items()}


def imported(tmp_path):
    return yaml.safe_load((tmp_path / "workflow.yaml").read_text())


def test_both_templates_are_valid_and_run_the_same_steps():
    managed, existing = (
        instantiate(yaml.safe_load((DEPLOY / name).read_text()), RUN | {"CLUSTER": "ours"})
        for name in ("managed-cluster.yaml", "existing-cluster.yaml")
    )
    assert managed == existing and list(managed) == [
        "mine",
        "train",
        "evaluate",
        "report",
        "publish",
    ]
    assert not {"INPUT", "OUT", "TO"} & {arg for job in managed.values() for arg in job["args"]}


def test_one_command_uploads_imports_and_schedules_and_can_be_repeated(deploy, tmp_path):
    arguments = [part for name, value in RUN.items() for part in (f"--{name.lower()}", value)]
    arguments += ["--schedule", "0 3 * * *", "--scheduler-account", "clock@shop.example"]
    arguments += [
        "--image",
        "3.0",
        "--workers",
        "4",
        "--mine=--min-count 5",
        "--",
        "--item-col=a b",
    ]
    code, (upload, load, _, schedule) = deploy("workflow", *arguments)
    assert code == 0 and load[:4] == ["dataproc", "workflow-templates", "import", "basket-spark"]

    body = json.loads(next(a for a in schedule if a.startswith("--message-body")).partition("=")[2])
    json_format.ParseDict(body, dataproc_v1.InstantiateWorkflowTemplateRequest.pb()())
    template = imported(tmp_path)
    steps = instantiate(template, body["parameters"])
    flags = ["--overwrite", "--item-col=a b", "--min-count", "5"]
    assert steps["mine"]["args"] == ["mine", RUN["INPUT"], "--out", RUN["OUT"], *flags]
    config = template["placement"]["managedCluster"]["config"]
    assert (config["softwareConfig"]["imageVersion"], config["workerConfig"]["numInstances"]) == (
        "3.0",
        4,
    )
    *files, folder = upload[3:-2]
    uploaded = {folder + file.rpartition("/")[2] for file in files}
    assert set(re.findall(r"gs://tools[^#\"]*", json.dumps(steps))) == uploaded

    _, again = deploy("workflow", *arguments)
    assert again[0] == upload and (schedule[2], again[3][2]) == ("create", "update")


def test_a_dry_run_for_chosen_steps_on_an_existing_cluster_calls_nothing(deploy, tmp_path, capsys):
    chosen = ["--cluster", "ours", "--steps", "mine", "report"]
    assert deploy("workflow", *chosen, "--dry-run") == (0, [])
    assert "gcloud dataproc workflow-templates import" in capsys.readouterr().out
    template = imported(tmp_path)
    assert list(instantiate(template, RUN | {"CLUSTER": "ours"})) == ["mine", "report"]
    assert [one["name"] for one in template["parameters"]] == ["INPUT", "OUT", "CLUSTER"]


def test_the_back_test_is_of_the_model_that_is_trained(deploy, tmp_path):
    train = "--train=--method llr --to redis://cache/0 --k=5"
    assert deploy("workflow", train, "--evaluate=--top 3", "--dry-run") == (0, [])
    flags = instantiate(imported(tmp_path), RUN)["evaluate"]["args"][5:]
    assert flags == ["--method", "llr", "--k=5", "--top", "3"]


def test_a_batch_runs_one_verb_from_the_bundle(deploy):
    verb = ["mine", RUN["INPUT"], "--out", RUN["OUT"], "--to", RUN["TO"]]
    code, (upload, submit) = deploy("batch", "--property", "spark.x=a,b", "--", *verb)
    assert code == 0 and submit[-7:] == ["--", *verb] and "--version=2.3" in submit
    assert submit[:5] == ["dataproc", "batches", "submit", "pyspark", f"{upload[-3]}launch.py"]
    assert any(a.startswith("--properties=^;;^") and a.endswith(";;spark.x=a,b") for a in submit)


@pytest.mark.parametrize(
    "arguments",
    [
        "workflow --mine=--min-cuont=5",
        "workflow --mine=--min-count=0",
        "workflow --out local/folder",
        "workflow --schedule daily",
        "workflow --image 2.2",
        "workflow --cluster ours --service-account jobs@shop.example",
        "workflow --steps mine --to bq://shop.baskets",
        "batch -- mine INPUT",
        "batch",
    ],
)
def test_mistakes_are_refused_before_anything_is_uploaded(deploy, arguments):
    assert deploy(*arguments.split()) == (2, [])


@pytest.mark.core
def test_each_step_of_the_workflow_runs(cli, bucket, dataset, tmp_path):
    lines = order_lines()
    pq.write_table(lines, tmp_path / "lines")
    bucket.blob("lines.parquet").upload_from_filename(tmp_path / "lines")
    root = f"gs://{bucket.name}"
    values = {"INPUT": f"{root}/lines.parquet", "OUT": f"{root}/run", "TO": dataset.url}
    template = yaml.safe_load((DEPLOY / "managed-cluster.yaml").read_text())
    for job in instantiate(template, values).values():
        done = cli(*job["args"])
        assert done.code == 0, done.err

    folder = RunFolder(values["OUT"])
    written = [name for name, table in TABLES.items() if table.verb != "recommend"]
    assert dataset.tables() == sorted(written) and bucket.blob("run/report.html").exists()
    for name in written:
        back = dataset.query(f"select * except (run_id) from `{{}}.{name}`")
        rows = folder.run(TABLES[name].verb).read(name).to_pylist()
        assert sorted(map(str, back)) == sorted(map(str, rows)), name
    least = folder.manifest("mine")["threshold"]["min_count"]
    assert counts_in(dataset.query("select * from `{}.pairs`")) == pair_counts(lines, least)


@pytest.mark.core
def test_a_kernel_from_a_zip_is_compiled_once_wherever_the_zip_lies(tmp_path):
    code = "import example; print(example.twice(21), len(example.twice.stats.cache_hits))"
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"TMPDIR": str(tmp_path), "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    printed = []
    for name in ("one.zip", "other.zip"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            source = (
                "from basket_spark.kernels.jit import kernel\n@kernel\ndef twice(n): return 2 * n"
            )
            archive.writestr(zipfile.ZipInfo("example.py"), source)
        env["PYTHONPATH"] = str(tmp_path / name)
        printed.append(subprocess.check_output([sys.executable, "-c", code], env=env, text=True))
    assert printed == ["42 0\n", "42 1\n"]
