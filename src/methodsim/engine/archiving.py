"""Pack what reproduces a project's results. Only files that a run read or wrote are taken."""

import hashlib
import json
import os
import shlex
import tomllib
import zipfile
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from importlib import metadata
from io import BytesIO
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from methodsim.core import paths
from methodsim.core.errors import InputError, listing
from methodsim.core.files import PACKAGE, ROOT, read_json, relative, whole
from methodsim.engine.plan import Plan
from methodsim.engine.plans.project import RULES
from methodsim.r import installation

OWN_CONFIG = "config/config.yaml"


def archive(plan: Plan, target: Path) -> list[tuple[str, int]]:
    """Write the zip file, and return the name and size of each file in it."""
    if stale := [n for n in plan.names if any(Path(f).parts[1] == n for f in plan.outdated)]:
        raise InputError(
            f"the results of {listing(stale)} are not those of the present code and config. "
            "Type `methodsim run` first; `methodsim status` says what remains."
        )
    provenances = [read_json(paths.PROVENANCE.format(study=name)) for name in plan.names]
    receipts = [read_json(file) for name in plan.names for file in _receipts(plan, name)]
    read = [label for found in provenances for label in found["files"]]
    read += [label for found in receipts for label in found["read"]]
    ours = [f"{top}/{name}/" for top in ("data", "results") for name in plan.names]
    read = [label for label in read if not label.startswith((installation.PACKAGE, *ours))]
    _refuse_outside([*read, *_named(plan)])
    results = [file for found in receipts for file in found["files"] if file.startswith("results/")]
    configs = _configs(plan)
    files = configs | {name: Path(name) for name in sorted({*_expanded(read), *results})}

    versions = {k: v for found in provenances for k, v in found["versions"].items()}
    wheel = f"methodsim-{metadata.version('methodsim')}-py3-none-any.whl"
    folder = "" if not files.keys() & {"README.md", "requirements.txt"} else "reproduce/"
    made: dict[str, str | bytes] = {
        f"{folder}README.md": _readme(plan, list(configs), versions, folder),
        f"{folder}requirements.txt": "\n".join([f"./{wheel}", *_pins(versions), ""]),
        wheel: _wheel(),
    }
    with (
        whole(target) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed,
    ):
        for name, content in made.items():
            packed.writestr(name, content)
        for name, file in files.items():
            packed.write(file, name)
        return [(member.filename, member.file_size) for member in packed.infolist()]


def _receipts(plan: Plan, name: str) -> list[str]:
    steps = ["analyse"]
    if study := plan.studies.get(name):
        steps = ["summarize", "report", *(f"plot.{figure}" for figure in study.figures)]
    return [paths.RECEIPT.format(study=name, step=step) for step in steps]


def _named(plan: Plan) -> Iterator[str]:
    """The files of code, as the config spells them."""
    for study in plan.studies.values():
        yield from (study.kind, *(method.rpartition(":")[0] for method in study.own_methods))


def _is_outside(label: str) -> bool:
    return Path(label).is_absolute() or Path(os.path.normpath(label)).parts[:1] == ("..",)


def _refuse_outside(labels: list[str]) -> None:
    if outside := sorted(set(filter(_is_outside, labels))):
        raise InputError(
            f"a copy could not find {listing(outside)}. Keep such files inside {Path.cwd()}, name "
            "them by relative paths, and run again."
        )


def _expanded(labels: Iterable[str]) -> Iterator[str]:
    """A declared folder stands for its files. One that was only listed is packed without them."""
    for label in labels:
        if Path(label).is_dir() and not label.endswith("/"):
            inside = (file for file in Path(label).rglob("*") if "__pycache__" not in file.parts)
            yield from (file.as_posix() for file in inside if file.is_file())
        elif Path(label).exists() and Path(label) != Path():
            yield Path(label).as_posix()


def _configs(plan: Plan) -> dict[str, Path]:
    """By their names in the archive. One from outside the project goes into config/."""
    default = OWN_CONFIG if Path(OWN_CONFIG).is_file() else str(ROOT / OWN_CONFIG)
    found = {}
    for number, file in enumerate(plan.command["configfiles"] or [default], 1):
        name = relative(file)
        found[f"config/{number}-{Path(file).name}" if _is_outside(name) else name] = Path(file)
    return found


def _pins(versions: dict[str, str]) -> list[str]:
    """The installed releases of our requirements and of the studies' imports, and of theirs."""
    found: dict[str, str] = {}
    waiting, seen = [(name, "") for name in versions if " " not in name], set()
    if (ROOT / "pyproject.toml").is_file():  # a checkout may have moved on since it was installed
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        waiting += [(Requirement(line).name, "") for line in project["dependencies"]]
    while waiting:
        name, extra = waiting.pop()
        if (key := (canonicalize_name(name), extra)) in seen:
            continue
        seen.add(key)
        for installed in list(metadata.distributions(name=name))[:1]:  # none for Python or R
            found[canonicalize_name(name)] = installed.version
            for needed in map(Requirement, installed.requires or ()):
                if not needed.marker or needed.marker.evaluate({"extra": extra}):
                    waiting += [(needed.name, option) for option in ("", *needed.extras)]
    return [f"{name}=={release}" for name, release in sorted(found.items()) if name != "methodsim"]


def _wheel() -> bytes:
    """This very methodsim, which may be a checkout or an install from git, as pip takes it."""
    package = [
        file
        for file in PACKAGE.rglob("*")
        if not {"__pycache__", "_workflow"} & set(file.relative_to(PACKAGE).parts)
    ]
    workflow = [ROOT / "Snakefile", *(ROOT / f"scripts/{rule}.py" for rule in RULES.split())]
    workflow += [*ROOT.glob("workflow/*/*.smk"), *ROOT.glob("workflow/*/*.rst")]
    files = {f"methodsim/{file.relative_to(PACKAGE).as_posix()}": file for file in package}
    files |= {f"methodsim/_workflow/{f.relative_to(ROOT).as_posix()}": f for f in workflow}
    contents = {name: file.read_bytes() for name, file in files.items() if file.is_file()}

    ours = metadata.distribution("methodsim")
    info = f"methodsim-{ours.version}.dist-info"
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        if text := ours.read_text(name):
            contents[f"{info}/{name}"] = text.encode()
    tags = "Wheel-Version: 1.0\nGenerator: methodsim\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    contents[f"{info}/WHEEL"] = tags.encode()
    record = [f"{name},sha256={_sha(data)},{len(data)}" for name, data in contents.items()]
    contents[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()
    with zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in contents.items():
            wheel.writestr(name, data)
    return buffer.getvalue()


def _sha(data: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def _readme(plan: Plan, configs: list[str], versions: dict[str, Any], folder: str) -> str:
    command = ["methodsim", "run", "--configfile", *(f"./{name}" for name in configs)]
    if overrides := plan.command["config"]:
        command += ["--config", *(f"{key}={json.dumps(value)}" for key, value in overrides.items())]
    lines = [
        "# Reproducing these results",
        "",
        f"In the unpacked folder, in a new environment of Python {versions['python']}:",
        "",
        "```sh",
        f"pip install -r {folder}requirements.txt",
        shlex.join(command),
        "```",
        "",
        "The second command computes everything again and overwrites `results/`, so copy that",
        "first if you want to compare. The tables come out the same, apart from `timings.csv`; on",
        "another kind of processor they agree to rounding. The reports are:",
        "",
        *(f"- `results/{name}/report.html`" for name in plan.names),
    ]
    in_r = [
        f"{k} {v}" for k, v in versions.items() if k == "R" or k.startswith(installation.PACKAGE)
    ]
    if in_r:
        lines += ["", f"Install these first, since pip does not: {', '.join(in_r)}."]
    if kept := [name for name, study in plan.studies.items() if "accepted" in study.provenance]:
        lines += ["", f"Some fits of {listing(kept)} were kept from earlier code, and may differ."]
    return "\n".join(lines) + "\n"
