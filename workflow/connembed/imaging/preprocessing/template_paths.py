"""The files of the MNI152 template that nilearn ships."""

import os

lazy from nilearn.datasets import GM_MNI152_FILE_PATH, MNI152_FILE_PATH, WM_MNI152_FILE_PATH

_PATHS_VARIABLE = "CONNEMBED_TEMPLATE_PATHS"


def resolve_template_paths() -> list[str]:
    """Return the paths of the T1, grey-matter and white-matter templates, and export them to child processes.

    Importing `nilearn.datasets` takes about two seconds, which a job that inherits the paths avoids.
    """
    if _PATHS_VARIABLE not in os.environ:
        paths = MNI152_FILE_PATH, GM_MNI152_FILE_PATH, WM_MNI152_FILE_PATH
        os.environ[_PATHS_VARIABLE] = os.pathsep.join(map(str, paths))
    return os.environ[_PATHS_VARIABLE].split(os.pathsep)
