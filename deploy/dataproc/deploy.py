"""Build basket-spark for Dataproc, upload it, and import a workflow or submit a batch."""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import bundle
import workflow
import yaml

from basket_spark.cli import parse
from basket_spark.errors import InputError

Command = list[str]


def main(argv: Sequence[str]) -> int:
    """Returns 0, 2 for bad arguments, or 1 if a tool fails."""
    own = argv[: argv.index("--")] if "--" in argv else argv
    args = _parser().parse_args(own)
    args.input_flags = list(argv[len(own) + 1 :])
    try:
        args.act(args)
    except (InputError, subprocess.CalledProcessError) as error:
        print(f"deploy.py: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def deploy_workflow(args: argparse.Namespace) -> None:
    """Import the template and, if asked, schedule it."""
    draft = workflow.render(args, "gs://BUNDLE")
    given = {"INPUT": args.input, "OUT": args.out, "TO": args.to, "CLUSTER": args.cluster}
    values = {one["name"]: given[one["name"]] for one in draft["parameters"]}
    known = values | {"TO": args.to or "bq://project.dataset"}
    for job in draft["jobs"]:  # refuse here the flags that the verb would refuse on the cluster
        parse([known.get(arg) or arg for arg in job["pysparkJob"]["args"]])
    if args.out and not args.out.startswith("gs://"):
        raise InputError(f"--out must outlast the cluster: give gs://bucket/path, not {args.out}.")
    if args.to and "TO" not in values:
        raise InputError("--to needs the step publish. Add it to --steps.")
    for name in ("workers", "machine-type", "subnet", "service-account") if args.cluster else ():
        if getattr(args, name.replace("-", "_")):
            raise InputError(f"--{name} is for a cluster made for the run. Drop it or --cluster.")
    if args.schedule:
        needed = {name.lower(): value for name, value in values.items()}
        for name, value in (needed | {"scheduler-account": args.scheduler_account}).items():
            if not value:
                raise InputError(f"A scheduled workflow needs --{name}.")

    source = args.build / "workflow.yaml"
    template = workflow.render(args, _upload(args))
    source.write_text(yaml.safe_dump(template, sort_keys=False), "utf-8")
    templates = ["dataproc", "workflow-templates"]
    _gcloud(
        args, [*templates, "import", args.name, f"--source={source}", f"--region={args.region}"]
    )
    if args.schedule:
        _schedule(args, values)
    parameters = _mapping({name: value or "..." for name, value in values.items()})
    start = [*templates, "instantiate", args.name, f"--parameters={parameters}"]
    print("# To run it now:\n#", shlex.join(_full(args, [*start, f"--region={args.region}"])))


def submit_batch(args: argparse.Namespace) -> None:
    """Run one verb on Serverless, as a workflow's step would run."""
    if not args.input_flags:
        raise InputError("Put the verb after `--`, as in: -- mine INPUT --out OUT --to URL")
    parse(args.input_flags)
    job = workflow.load("managed-cluster", _upload(args))["jobs"][0]["pysparkJob"]
    flags = {
        "region": args.region,
        "version": args.image,
        "py-files": ",".join(job["pythonFileUris"]),
        "archives": ",".join(job["archiveUris"]),
        "properties": _mapping(job["properties"] | dict(args.property)),
        "subnet": args.subnet,
        "service-account": args.service_account,
    }
    submit = ["dataproc", "batches", "submit", "pyspark", job["mainPythonFileUri"]]
    submit += [f"--{name}={value}" for name, value in flags.items() if value]
    _gcloud(args, submit, args.input_flags)


def build_only(args: argparse.Namespace) -> None:
    """Write the bundle, for spark-submit on any cluster."""
    _build(args)


def _build(args: argparse.Namespace) -> str:
    print(f"Building the bundle for image {args.image} in {args.build}...", file=sys.stderr)
    return bundle.build(args.build / "bundle", args.image[:3], args.python)


def _upload(args: argparse.Namespace) -> str:
    """Each bundle gets a folder of its own, so that a deployment never disturbs a running job."""
    if not args.dry_run and not shutil.which("gcloud"):
        raise InputError("There is no gcloud on PATH. Install the Google Cloud CLI and log in.")
    url = f"gs://{args.bucket.removeprefix('gs://').strip('/')}/basket-spark/{_build(args)}"
    files = [str(args.build / "bundle" / name) for name in sorted(bundle.FILES)]
    _gcloud(args, ["storage", "cp", "--no-clobber", *files, f"{url}/"])
    return url


def _schedule(args: argparse.Namespace, values: dict[str, str]) -> None:
    template = f"projects/{args.project}/regions/{args.region}/workflowTemplates/{args.name}"
    job = [args.name, f"--location={args.region}"]
    look = _full(args, ["scheduler", "jobs", "describe", *job])
    exists = not args.dry_run and subprocess.run(look, capture_output=True).returncode == 0
    flags = {
        "schedule": args.schedule,
        "uri": f"https://dataproc.googleapis.com/v1/{template}:instantiate",
        "http-method": "post",
        "update-headers" if exists else "headers": "Content-Type=application/json",
        "message-body": json.dumps({"parameters": values}),
        "oauth-service-account-email": args.scheduler_account,
    }
    command = ["scheduler", "jobs", "update" if exists else "create", "http", *job]
    _gcloud(args, command + [f"--{name}={value}" for name, value in flags.items()])


def _gcloud(args: argparse.Namespace, command: Command, job_args: Sequence[str] = ()) -> None:
    full = _full(args, command) + (["--", *job_args] if job_args else [])
    print(shlex.join(full), flush=True)
    if not args.dry_run:
        subprocess.run(full, check=True)


def _full(args: argparse.Namespace, command: Command) -> Command:
    return ["gcloud", *command, f"--project={args.project}", "--quiet"]


def _mapping(values: dict[str, str]) -> str:
    """KEY=VALUE pairs for gcloud, in its other notation if a value holds a comma."""
    pairs = [f"{name}={value}" for name, value in values.items()]
    return "^;;^" + ";;".join(pairs) if "," in "".join(pairs) else ",".join(pairs)


def _image(text: str) -> str:
    if not re.match(rf"({'|'.join(map(re.escape, bundle.IMAGES))})($|[.-])", text):
        raise argparse.ArgumentTypeError(
            f"choose {' or '.join(bundle.IMAGES)}, or a release of one"
        )
    return text


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as KEY=VALUE")
    return name, value


def _parser() -> argparse.ArgumentParser:
    local = argparse.ArgumentParser(add_help=False)
    add = local.add_argument
    add("--image", type=_image, default="2.3", help="2.3 (default), 3.0, or a release of one")
    add("--python", metavar="X.Y", help="the cluster's Python, if it is not the image's own")
    add("--build", type=Path, default=bundle.ROOT / "build" / "dataproc", help="where to build")

    cloud = argparse.ArgumentParser(add_help=False, parents=[local])
    add = cloud.add_argument
    add("--project", required=True)
    add("--region", required=True)
    add("--bucket", required=True, help="where the bundle goes")
    add("--subnet", help="one with Private Google Access (default: the default network's)")
    add("--service-account", metavar="EMAIL", help="the account that the jobs run as")
    add("--property", type=_pair, action="append", default=[], help="a Spark KEY=VALUE; repeatable")
    add("--dry-run", action="store_true", help="build, and print gcloud's commands without running")

    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    for name, act, parent, after in (
        ("bundle", build_only, local, None),
        ("batch", submit_batch, cloud, "After `--` come the verb and its arguments."),
        ("workflow", deploy_workflow, cloud, "After `--` come input flags, such as --item-col."),
    ):
        action = actions.add_parser(
            name, parents=[parent], help=act.__doc__, epilog=after, allow_abbrev=False
        )
        action.set_defaults(act=act)
    add = action.add_argument
    add("--name", default="basket-spark", help="of the template and of the schedule")
    add("--cluster", help="run on this cluster (default: make one for each run)")
    add("--workers", type=int, help="of a cluster made for the run (default: 2)")
    add("--machine-type", help="of those workers (default: n2-standard-4)")
    add("--steps", nargs="+", choices=workflow.STEPS, default=workflow.STEPS, help="default: all")
    for step in workflow.STEPS:
        add(f"--{step}", type=shlex.split, default=[], metavar="FLAGS", help=f"more for {step}")
    add("--input", help="gs://bucket/path or bq://project.dataset.table")
    add("--out", help="the run folder, gs://bucket/path")
    add("--to", help="bq://project.dataset")
    add("--schedule", metavar="CRON", help='when to run, in UTC, such as "0 3 * * *"')
    add("--scheduler-account", metavar="EMAIL", help="the account that starts scheduled runs")
    return parser


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
