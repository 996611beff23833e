"""Publishing to BigQuery, with Google's clients against the emulators."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pyarrow as pa
import pytest
import requests

from basket_spark.storage.run_folder import RunFolder
from basket_spark.tables import TABLES

ITEMS = {"item": ["a'; --", "é"], "count": [2**40, 3], "max_lift": [1.5, None]}
ITEMSETS = {"items": [["a'; --", "é"], ["é"]], "size": [2, 1]}
NO_RULES = pa.table({"antecedent": [["a"]], "consequent": ["b"]}).slice(0, 0)


def save(folder, items=ITEMS, itemsets=ITEMSETS):
    with folder.replace("mine", overwrite=True) as run:
        run.write("items", pa.table(items))
        run.write("itemsets", pa.table(itemsets))
        run.write("rules", NO_RULES)
        return run.commit({})


def rows_of(columns, manifest):
    return [row | {"run_id": manifest["run_id"]} for row in pa.table(columns).to_pylist()]


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    if request.param == "disk":
        return RunFolder(tmp_path)
    return RunFolder(f"gs://{request.getfixturevalue('bucket').name}/run")


@pytest.fixture
def disk(tmp_path):
    return RunFolder(tmp_path)


@pytest.fixture
def between(emulators, monkeypatch):
    """A server before the emulator. `meddle(request, forward)` may change what it answers."""
    emulator = os.environ["BIGQUERY_EMULATOR_HOST"]
    state = SimpleNamespace(meddle=None)

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

            def forward():
                url, headers = emulator + self.path, {"Content-Type": "application/json"}
                reply = requests.request(self.command, url, data=body, headers=headers)
                return reply.status_code, reply.json() if reply.content else {}

            status, content = state.meddle(SimpleNamespace(path=self.path, body=body), forward)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_GET = do_POST = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", f"http://127.0.0.1:{server.server_port}")
        yield state
        server.shutdown()


def test_values_arrays_and_the_run_come_back_and_a_second_run_replaces_them(
    command, folder, dataset
):
    first = save(folder)
    done = command("publish", folder.url, "--to", dataset.url)
    assert done.code == 0 and first["run_id"] in done.out, done.err
    assert dataset.query("select * from `{}.items` order by item") == rows_of(ITEMS, first)
    assert dataset.query("select * from `{}.itemsets` order by -size") == rows_of(ITEMSETS, first)
    assert dataset.query("select antecedent from `{}.rules`") == []

    table = dataset.client.get_table(f"{dataset.name}.itemsets")
    meanings = {column.name: column.description for column in TABLES["itemsets"].columns}
    assert [(f.name, f.field_type, f.mode, f.description) for f in table.schema[:2]] == [
        ("items", "STRING", "REPEATED", meanings["items"]),
        ("size", "INTEGER", "NULLABLE", meanings["size"]),
    ]
    assert table.clustering_fields == ["size"] and "frequent itemset" in table.description

    named = {"item": ["b"], "name": ["Bread"], "count": [1], "max_lift": [2.0]}
    second = save(folder, named)
    assert command("publish", folder.url, "--to", dataset.url).code == 0
    assert dataset.query("select * from `{}.items`") == rows_of(named, second)
    assert dataset.tables() == ["items", "itemsets", "rules"]
    assert folder.files.names() == ["items/", "itemsets/", "mine.json", "rules/"]


def test_loads_keep_what_users_have_put_on_a_table(command, folder, dataset):
    from google.cloud import bigquery

    save(folder)
    command("publish", folder.url, "--to", dataset.url)
    table = dataset.client.get_table(f"{dataset.name}.items")
    tags = bigquery.PolicyTagList(["projects/shop/locations/us/taxonomies/1/policyTags/2"])
    table.schema = [bigquery.SchemaField("item", "STRING", policy_tags=tags), *table.schema[1:]]
    table.description, table.labels = "Ours", table.labels | {"team": "growth"}
    dataset.client.update_table(table, ["schema", "description", "labels"])

    save(folder, ITEMS | {"name": ["A", "B"]})
    assert command("publish", folder.url, "--to", dataset.url).code == 0
    after = dataset.client.get_table(table)
    assert (after.created, after.description, after.labels) == (table.created, "Ours", table.labels)
    assert after.schema[0].policy_tags == tags
    # The emulator is more forgiving than the service, so look at what was asked of it.
    jobs = [job for job in dataset.client.list_jobs(max_results=6) if job.job_type == "load"]
    assert len(jobs) == 6
    for job in jobs:
        asked = dataset.client.get_job(job.job_id).configuration
        assert asked.write_disposition == "WRITE_TRUNCATE_DATA"
        assert asked.parquet_options.enable_list_inference and asked.schema[0].description


def test_a_table_of_someone_else_is_replaced_only_by_force(command, disk, dataset):
    manifest = save(disk)
    dataset.query("create table `{}.itemsets` as select 'theirs' as note")
    refused = command("publish", disk.url, "--to", dataset.url)
    assert refused.code == 2 and "itemsets was not created by basket-spark" in refused.err
    assert dataset.tables() == ["itemsets"]
    assert dataset.query("select * from `{}.itemsets`") == [{"note": "theirs"}]

    assert command("publish", disk.url, "--to", dataset.url, "--force").code == 0
    assert dataset.query("select * from `{}.itemsets` order by -size") == rows_of(
        ITEMSETS, manifest
    )
    assert command("publish", disk.url, "--to", dataset.url).code == 0


def test_ids_of_another_type_and_views_in_the_way_are_refused(command, disk, dataset):
    save(disk)
    command("publish", disk.url, "--to", dataset.url)
    save(disk, {"item": [7]})
    refused = command("publish", disk.url, "--to", dataset.url)
    assert refused.code == 2 and "holds item as STRING, and this run as INTEGER" in refused.err
    assert command("publish", disk.url, "--to", dataset.url, "--force").code == 0
    assert dataset.query("select item from `{}.items`") == [{"item": 7}]

    dataset.query("drop table `{}.rules`; create view `{}.rules` as select 1 as one")
    refused = command("publish", disk.url, "--to", dataset.url, "--force")
    assert refused.code == 2 and "rules is a view" in refused.err


def test_a_failed_load_says_which_tables_changed_and_a_rerun_mends_it(command, bucket, dataset):
    folder = RunFolder(f"gs://{bucket.name}/run")
    first = save(folder)
    command("publish", folder.url, "--to", dataset.url)
    second = save(folder)
    path = f"itemsets/{second['files']['itemsets'][0]}"
    whole = folder.files.read(path)
    folder.files.write(path, whole[:4] + b"\xff" * 60 + whole[64:])  # the footer stays sound

    failed = command("publish", folder.url, "--to", dataset.url)
    assert failed.code == 1 and "Replaced: items, rules. Failed: itemsets." in failed.err
    ids = "select distinct run_id from `{}.%s`"
    assert dataset.query(ids % "itemsets") == [{"run_id": first["run_id"]}]
    assert dataset.query(ids % "items") == [{"run_id": second["run_id"]}]
    assert "_publish.incomplete/" not in folder.files.names()

    folder.files.write(path, whole)
    assert command("publish", folder.url, "--to", dataset.url).code == 0
    assert dataset.query(ids % "itemsets") == [{"run_id": second["run_id"]}]


@pytest.mark.parametrize("fault", ["answer lost", "job fails"])
def test_a_passing_fault_is_retried_without_doubling_rows(command, bucket, dataset, between, fault):
    folder, sent = RunFolder(f"gs://{bucket.name}/run"), []
    manifest = save(folder)

    def meddle(request, forward):
        if b'"load"' not in request.body or b'"tableId": "items"' not in request.body:
            return forward()
        sent.append(json.loads(request.body))
        if len(sent) > 1:
            return forward()
        reason = {"reason": "backendError", "message": "Try again"}
        if fault == "job fails":
            return 200, sent[0] | {"status": {"state": "DONE", "errorResult": reason}}
        forward()
        return 503, {"error": {"message": "Try again", "errors": [reason]}}

    between.meddle = meddle
    assert command("publish", folder.url, "--to", dataset.url).code == 0
    assert dataset.query("select * from `{}.items` order by item") == rows_of(ITEMS, manifest)
    ids = [job["jobReference"]["jobId"] for job in sent]
    assert len(ids) == 2 and (ids[0] == ids[1]) == (fault == "answer lost")


def test_missing_rights_name_the_roles(command, disk, dataset, between):
    save(disk)
    denied = {"error": {"errors": [{"reason": "accessDenied", "message": "Access Denied: shop"}]}}
    between.meddle = lambda request, forward: (
        (403, denied) if "/jobs" in request.path else forward()
    )
    refused = command("publish", disk.url, "--to", dataset.url)
    assert refused.code == 1 and "roles/bigquery.jobUser" in refused.err
    assert "Replaced: none" in refused.err and dataset.tables() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("publish RUN --to bq://shop.absent", "bq mk --dataset"),
        ("publish RUN --to bq://shop", "bq://project.dataset"),
        ("publish RUN --to https://me:secret@example", "not 'https://example'"),
        ("publish RUN", "Say where"),
        ("publish RUN --to bq://shop.absent --rollback", "is for Redis"),
        ("publish RUN/items --to bq://shop.absent", "no complete run"),
        ("mine bq://shop.absent.lines --out RUN/new", "Not found"),
        ("mine bq://shop.absent --out RUN/new", "bq://project.dataset.table"),
        ("mine gs://bucket/lines --out RUN/new --to bq://shop.absent", "no dataset"),
        ("mine gs://bucket/lines --out RUN/new --to redis://localhost", "`train`"),
        ("mine gs://bucket/lines --out gs://absent/run", "gs://absent/run"),
    ],
)
def test_mistakes_are_refused_before_spark_starts(command, disk, emulators, arguments, message):
    save(disk)
    refused = command(*arguments.replace("RUN", disk.url).split())
    assert refused.code == 2 and message in refused.err and "secret" not in refused.err
    assert len(refused.err.splitlines()) == 1


@pytest.mark.parametrize(
    ("prelude", "message"),
    [("", "gcloud auth application-default login"), ("sys.modules['google'] = None", ".[gcp]")],
)
def test_missing_credentials_or_libraries_get_one_line(disk, prelude, message):
    save(disk)
    code = f"import sys\n{prelude}\nfrom basket_spark.cli import main\nsys.exit(main())"
    env = {name: value for name, value in os.environ.items() if "EMULATOR" not in name}
    arguments = ["publish", disk.url, "--to", "bq://shop.baskets"]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=env, capture_output=True, text=True
    )
    assert done.returncode == 1 and message in done.stderr and len(done.stderr.splitlines()) == 1
