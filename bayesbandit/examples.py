"""Find the example data that is installed with the package."""

from importlib.resources import files
from pathlib import Path

from bayesbandit._util.names import position

_FILES = {"thornton": "thornton.csv", "panel": "simulated_panel.csv"}


def example_data(name: str) -> Path:
    """The path of an example file.

    Parameters
    ----------
    name : {"thornton", "panel"}
        Thornton's (2008) real experiment, or a simulated survey panel.

    Returns
    -------
    pathlib.Path
    """
    file = list(_FILES.values())[position(name, list(_FILES), "example")]
    return Path(str(files("bayesbandit.data") / file))
