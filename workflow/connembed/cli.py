"""The `connembed` command."""

import argparse
import sys
from pathlib import Path

from connembed import __version__
from connembed.config.yaml_source import parse_yaml_nodes
from connembed.errors import StudyError
from connembed.runtime.environment import PROFILES, add_quiet_logger, execute_command
from connembed.scaffold.options import DEFAULT_CONFIG_PATH, InitOptions
from connembed.storage.locations import ROOT
lazy from connembed.scaffold.draft import write_draft

HELP = """\
usage: connembed [TARGET] --cores all [--configfile study.yaml] [SNAKEMAKE OPTIONS]
       connembed init PATH [OPTIONS]

From fMRI to connectivity, fuzzy embeddings and cross-validated prediction.
Without a config, an offline demo runs. For research only: no result is a diagnosis.

targets (a target goes first):
  check          list who was found and every problem, and run nothing
  timeseries     denoised region series
  connectivity   each participant's low- and high-order matrices
  embeddings     each fold's TSK embeddings
  diagnosis      scores, tables, explanations and the saved model
  benchmarks     Sr-SSDR and its baselines
  tables         the .tsv tables alone
  predict        apply saved models
  report         all of these, and report.html (the default)

options:
  --slurm        submit the jobs to Slurm, with the profile that connembed ships
  --full-log     show Snakemake's log of every job, instead of the progress bars
  --version      print the version
  -n             a dry run; `snakemake --help` lists Snakemake's other options

`connembed init --help` tells how to draft a config from a directory of data."""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["init"]:
        run_init(arguments[1:])
    elif not arguments or {"-h", "--help"} & {*arguments}:
        print(HELP)
    elif "--version" in arguments:
        print(f"connembed {__version__}")
    else:
        check_configs(arguments)
        slurm_profile = f"--profile={PROFILES / 'slurm'}"
        arguments = [slurm_profile if argument == "--slurm" else argument for argument in arguments]
        snakemake = [sys.executable, "-m", "snakemake", f"--snakefile={ROOT / 'workflow' / 'Snakefile'}"]
        execute_command([*snakemake, *add_quiet_logger(arguments)], Path(sys.executable).parent)


def check_configs(arguments: list[str]) -> None:
    """Exit if a config file cannot be parsed. Snakemake reads it first, and would print a traceback."""
    parser = argparse.ArgumentParser("connembed", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", default=[])
    for index, file in enumerate(parser.parse_known_args(arguments)[0].configfile):
        if index and not Path(file).suffix and not Path(file).exists():
            sys.exit(
                f"connembed: a target goes first, as in `connembed {file} --cores all --configfile FILE`."
            )
        try:
            parse_yaml_nodes(file)
        except StudyError as error:
            sys.exit(f"connembed: {error}")


def run_init(arguments: list[str]) -> None:
    try:
        print(write_draft(*parse_init_arguments(arguments)))
    except (StudyError, OSError) as error:
        sys.exit(f"connembed init: {error}")


def parse_init_arguments(arguments: list[str]) -> tuple[Path, InitOptions]:
    parser = argparse.ArgumentParser(
        "connembed init", description="Look at a directory of data, and write a commented config for it."
    )
    parser.add_argument("path", type=Path, help="a directory of scans, region series or matrices")
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_CONFIG_PATH, help="default: %(default)s")
    parser.add_argument(
        "--participants", type=Path, help="the table; default: one in or beside the directory"
    )
    parser.add_argument("--atlas", type=Path, help="a label image; default: one in or beside the directory")
    parser.add_argument("--rows", choices=["time", "regions"], help="what the rows of a series file are")
    parser.add_argument("--id", metavar="COLUMN", help="the table's column of ids")
    parser.add_argument("--label", metavar="COLUMN", help="the table's column to predict")
    parser.add_argument("--keep", nargs="+", default=[], metavar="CLASS", help="leave out every other label")
    parser.add_argument("--positive", nargs="+", default=[], metavar="CLASS", help="the patients' class(es)")
    parser.add_argument("--outcome", choices=["number", "classes"], help="if it is not patient or control")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="TEXT", help="use only files whose paths contain this"
    )
    options = vars(parser.parse_args(arguments))
    return options.pop("path"), InitOptions(**options)
