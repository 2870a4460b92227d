"""The `methodsim` command."""

import argparse
import os
import re
import shutil
import sys
import traceback
from pathlib import Path

from methodsim.core.errors import InputError
from methodsim.core.files import ROOT


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="methodsim", description="Monte Carlo studies of methods."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    init = commands.add_parser("init", help="start a project: a config and the example data")
    init.add_argument("directory", type=Path)
    commands.add_parser("run", help="run config/config.yaml here; takes Snakemake's flags")
    replay = commands.add_parser("replay", help="regenerate one dataset, and rerun a method on it")
    replay.add_argument("study")
    replay.add_argument("dataset_id", help="as in the study's manifest.csv")
    replay.add_argument("--method", help="rerun the method of this label, with its full traceback")
    replay.add_argument("--output", "-o", type=Path, help="default: STUDY-DATASET_ID.csv")
    replay.add_argument("--directory", "-d", default=".", help="where the study ran")
    try:
        if sys.argv[1:2] == ["run"]:
            _run(sys.argv[2:])
        arguments = parser.parse_args()
        if arguments.command == "init":
            _init(arguments.directory)
        else:
            _replay(arguments)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")


def _init(directory: Path) -> None:
    files = [
        file.relative_to(ROOT) for file in (ROOT / "config").rglob("*.*") if file.suffix != ".pyc"
    ]
    # In a checkout, data/raw/ may also hold someone's own files.
    examples = "".join(file.read_text("utf-8") for file in ROOT.glob("config/examples/*.yaml"))
    files += map(Path, {"data/raw/README.md", *re.findall(r"data/raw/\w+\.csv", examples)})
    if (directory / "config/config.yaml").exists():
        raise InputError(f"{directory / 'config/config.yaml'} exists already; nothing was changed.")
    for file in files:
        if not (directory / file).exists():
            (directory / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / file, directory / file)
    print(f"Wrote {directory / 'config/config.yaml'}. Edit it, then type `methodsim run` there.")


def _run(flags: list[str]) -> None:
    """Become Snakemake, so that signals reach it directly."""
    flags = [word for f in flags for word in (f.split("=", 1) if f.startswith("--") else [f])]
    elsewhere = {"--configfile", "--configfiles", "--directory", "-d", "--help", "-h", "--version"}
    if not Path("config/config.yaml").is_file() and not elsewhere & set(flags):
        raise InputError("there is no config/config.yaml here. Type `methodsim init DIR` first.")
    for position, flag in enumerate(flags[:-1]):
        name = flags[position + 1]
        if flag in ("--configfile", "--configfiles"):
            from methodsim.engine.config import read_yaml

            read_yaml(Path(name))  # Snakemake reads it first, and would not say where it is wrong
        if flag == "--profile" and not Path(name).is_dir():
            found = (top / "profiles" / Path(name).name for top in (Path(), ROOT))
            flags[position + 1] = next((str(path) for path in found if path.is_dir()), name)
    if not any(flag.startswith(("--cores", "-c", "--jobs", "-j", "--profile")) for flag in flags):
        flags = ["--cores=all", *flags]
    os.environ["METHODSIM_COMMAND"] = "methodsim run"
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *flags])


def _replay(arguments: argparse.Namespace) -> None:
    from methodsim.engine.workers import ENVIRONMENT

    os.environ.update(ENVIRONMENT)  # before numpy loads, for the very digits of the run
    from methodsim.engine.replaying import replay
    from methodsim.reporting.csv import write_csv

    dataset = replay(arguments.study, arguments.dataset_id, arguments.directory)
    output = arguments.output or Path(f"{arguments.study}-{arguments.dataset_id}.csv")
    write_csv(output, dataset.table())
    print(f"Wrote {output} (seed {dataset.seed}; {dataset.cell})")
    if arguments.method:
        dataset.method(arguments.method)  # an unknown label is bad input; what follows is not
        try:
            scores = dataset.run(arguments.method)
        except Exception:
            traceback.print_exc()
            sys.exit(1)
        for name, value in scores.items():
            print(f"{name}: {value}")
