"""Checks that each folder includes only the layers below it, and that public headers stay self-contained."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each layer also gets all that the layers it names may use.
USES = {
    "core": [],
    "formats": ["core"],
    "text": ["formats"],
    "graph": ["core"],
    "conformance": ["graph"],
    "workers": ["core"],
    "cpu": ["graph", "workers"],
    "pjrt": ["graph", "formats", "workers"],
    "devices": ["cpu", "pjrt"],
    "nn": ["graph", "formats"],
    "train": ["nn", "devices"],
    "onnx": ["train"],
    "hub": ["formats"],
    "models": ["train", "text", "hub"],
    "tasks": ["models", "onnx"],
    "check": ["tasks", "conformance"],
    "all": ["check"],  # Only the header that includes all the others.
}

# Families and tasks reach the engine through its public headers, as a user's model does.
APPLICATIONS = {"models", "tasks"}
ENGINE = {"graph", "workers", "cpu", "pjrt", "devices", "nn", "train", "onnx"}

# The headers of include/levin, by the layer that implements them. Those in a layer's own subfolder are its.
PUBLIC_HEADERS = {
    "core": "array environment error files fork_gate version",
    "formats": "json",
    "text": "corpus token_store tokenizer",
    "graph": "losses ops sampling tensor",
    "workers": "workers",
    "devices": "accelerator",
    "nn": "data layers model optimizers parameters",
    "train": "callback callbacks inspect plan precision report run stored_run trainer",
    "onnx": "onnx",
    "hub": "hub",
    "check": "check",
    "all": "levin",
}

# Any other folder of src/tasks is one task's. So are these headers of include/levin/tasks.
SHARED_BY_TASKS = {"audit", "distillation", "driver", "export", "heads", "inference", "spans", "tables"}
TASK_HEADERS = {
    "classification": "classification",
    "multi_label": "multi_label",
    "pretraining": "fill_mask masked_text pretraining pretraining_models",
    "question_answering": "question_answering",
    "reranking": "reranking",
    "tagging": "tagging",
}

# Only core calls the system. A front end cannot reach core, and so makes its few calls itself.
SYSTEM_HEADER = re.compile(
    r"(sys|linux|net|netinet|arpa)/.*|csignal|"
    r"(unistd|fcntl|dlfcn|link|sched|poll|spawn|glob|fnmatch|strings|signal|termios|pthread|dirent|pwd|netdb|malloc)\.h"
)

# Written as a user would write them: with the public headers, those of their own folder, and those listed.
FRONT_ENDS = {"server": [], "cli": ["server"], "python": ["cli"]}
CLIENTS = [*(f"src/{name}" for name in FRONT_ENDS), "examples", "bench"]
KERNEL_BENCHMARKS = ["bench/products.cpp"]

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
OWNERS = {f"levin/{name}.hpp": layer for layer, names in PUBLIC_HEADERS.items() for name in names.split()}


def reach(layer: str) -> set[str]:
    return {layer}.union(*(reach(used) for used in USES[layer]))


def layer_of(header: str) -> str | None:
    folder = header.removeprefix("levin/").partition("/")[0]
    return folder if folder in USES or folder in FRONT_ENDS else OWNERS.get(header)


def task_of(path: str) -> str | None:
    """The task that a file of src/ or include/ belongs to, by its path below that folder."""
    match path.split("/"):
        case ["tasks", folder, _, *_] if folder not in SHARED_BY_TASKS:
            return folder
        case ["levin", "tasks", name]:
            stem = name.removesuffix(".hpp")
            return next((task for task, names in TASK_HEADERS.items() if stem in names.split()), None)
    return None


def objection(file: str, header: str) -> str | None:
    """Why `file`, a path from the repository's root, may not include `header`."""
    if ".." in header.split("/"):
        return "a path with .. gets around the layers"
    used = layer_of(header)
    is_public = header.startswith("levin/")
    if file.startswith(tuple(CLIENTS)):
        folder = file.split("/")[1]
        is_own = used in [folder, *FRONT_ENDS.get(folder, [])] or file in KERNEL_BENCHMARKS
        return None if is_public or used is None or is_own else "only public headers may be used here"
    if file.startswith("include/") and not is_public and not re.fullmatch(r"[a-z_]+", header):
        return "a public header may include only public and standard headers"
    layer = layer_of(file.partition("/")[2])
    if layer != "core" and SYSTEM_HEADER.fullmatch(header):
        return "only core may call the system"
    task = task_of(file.partition("/")[2])
    if file.startswith("src/tasks/") and task_of(header) not in (None, task):
        return "a task's header is for that task alone; move what is shared to a folder that all tasks use"
    if layer in APPLICATIONS and used in ENGINE and not is_public:
        return "a family or task may use only the engine's public headers"
    if layer is None or used is None or used in reach(layer):
        return None
    return f"the {layer} layer may not use {used}"


def violations(root: Path) -> Iterator[str]:
    for folder in ("include", "src", "examples", "bench"):
        for path in sorted((root / folder).rglob("*.[ch]pp")):
            file = path.relative_to(root).as_posix()
            if not file.startswith(tuple(CLIENTS)) and layer_of(file.partition("/")[2]) is None:
                yield f"{file}: belongs to no layer; give it one in scripts/check_layers.py"
            for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), start=1):
                if (match := INCLUDE.match(line)) and (reason := objection(file, match[1])):
                    yield f"{file}:{number}: includes {match[1]}: {reason}"


def missing_from_umbrella(root: Path) -> Iterator[str]:
    umbrella = (root / "include/levin/levin.hpp").read_text(encoding="utf-8")
    for path in sorted((root / "include").rglob("*.hpp")):
        header = path.relative_to(root / "include").as_posix()
        if path.name != "levin.hpp" and f'"{header}"' not in umbrella:
            yield f"include/levin/levin.hpp: does not include {header}"


if __name__ == "__main__":
    repository = Path(__file__).resolve().parents[1]
    sys.exit("\n".join([*violations(repository), *missing_from_umbrella(repository)]) or None)
