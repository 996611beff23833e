"""Fill in a workflow template for one deployment."""

import json
import re
from argparse import Namespace
from itertools import pairwise
from typing import Any

import yaml
from bundle import HERE

from basket_spark.options.declare import flag
from basket_spark.options.training import TrainOptions

Template = dict[str, Any]

STEPS = ("mine", "train", "evaluate", "report", "publish")
READS_INPUT = STEPS[:3]


def load(name: str, bundle_url: str) -> Template:
    """The template `name`, pointed at a bundle, with no part shared between its steps."""
    template = yaml.safe_load((HERE / f"{name}.yaml").read_text("utf-8"))
    return json.loads(json.dumps(template).replace("gs://BUNDLE", bundle_url))


def render(args: Namespace, bundle_url: str) -> Template:
    """The template to import: the chosen steps, with their flags, on the chosen cluster."""
    template = load("existing-cluster" if args.cluster else "managed-cluster", bundle_url)
    _keep_steps(template, args.steps)
    for job in template["jobs"]:
        step = job["stepId"]
        flags = [*args.input_flags] if step in READS_INPUT else []
        flags += _model_flags(args.train) if step == "evaluate" else []
        flags += getattr(args, step)
        job["pysparkJob"]["args"] += flags
        job["pysparkJob"]["properties"] |= dict(args.property)
    if not args.cluster:
        config = template["placement"]["managedCluster"]["config"]
        config["softwareConfig"]["imageVersion"] = args.image
        config["workerConfig"] |= _given(
            numInstances=args.workers, machineTypeUri=args.machine_type
        )
        config["gceClusterConfig"] |= _given(
            subnetworkUri=args.subnet, serviceAccount=args.service_account
        )
    return template


def _model_flags(words: list[str]) -> list[str]:
    """Those of `train`'s flags that choose the model, which `evaluate` must test too."""
    names = set(map(flag, TrainOptions.names()))
    return [
        word for before, word in pairwise(["", *words]) if {before, word.partition("=")[0]} & names
    ]


def _keep_steps(template: Template, steps: list[str]) -> None:
    template["jobs"] = [job for job in template["jobs"] if job["stepId"] in steps]
    before: list[str] = []
    for job in template["jobs"]:
        job["prerequisiteStepIds"], before = before, [job["stepId"]]
    for parameter in template["parameters"]:
        parameter["fields"] = [
            field
            for field in parameter["fields"]
            if not (job := re.match(r"jobs\['(.*?)'\]", field)) or job[1] in steps
        ]
    template["parameters"] = [one for one in template["parameters"] if one["fields"]]


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
