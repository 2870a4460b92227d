"""Which config files and overrides a call of Snakemake means."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from snakemake.cli import parse_config

from methodsim.core.paths import CONFIG_FILES


def config_of(workflow: Any, config: dict[str, Any]) -> tuple[list[Path], dict[str, Any]]:
    """The files in their order, and the overrides. A `module` is given its whole config."""
    if not workflow.modifier.is_main_snakefile() and config:
        return [Path(os.devnull)], dict(config)
    files, overrides = list(workflow.overwrite_configfiles), dict(workflow.config_settings.config)
    # Of a flag that is given twice, Snakemake keeps only the last.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", action="extend", default=[])
    parser.add_argument("--config", "-C", nargs="*", action="extend", default=[])
    given, _ = parser.parse_known_args(sys.argv[1:])
    if files and len(given.configfile) > len(files):
        # Its own are absolute already, and tell where the command was typed.
        typed_in = str(files[-1]).removesuffix(str(Path(given.configfile[-1])))
        files = [Path(typed_in, file) for file in given.configfile]
    if overrides:
        overrides = parse_config(given.config) | overrides
    return [*map(Path, json.loads(os.environ.get(CONFIG_FILES, "[]"))), *files], overrides
