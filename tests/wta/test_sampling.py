import signal
import subprocess
import sys
import time

import nbclient
import nbformat

import bayesbandit as bb
from tests.helpers import PANEL

FIT = f"import bayesbandit as bb; fit = bb.fit_wta(bb.example_data('panel'), **{PANEL}, seed=1"


def test_ctrl_c_stops_sampling(fit):
    announce = (
        "import nutpie, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "start = nutpie.sample\n"
        "nutpie.sample = lambda *a, **k: (start(*a, **k), print(flush=True))[0]\n"
    )
    command = [sys.executable, "-c", f"{announce}{FIT}, draws=100_000); print('finished')"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert "KeyboardInterrupt" in err
    assert "finished" not in out


def test_a_notebook_fits_without_compiling_again(fit):
    cells = [
        f"{FIT}); fit",
        "fit.warm_start()",
        "import sys; print(fit.hash, 'pymc' in sys.modules)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.execute(notebook, timeout=None, kernel_name="python3")
    shown = [cell.outputs[-1] for cell in notebook.cells]
    assert all("<table" in output.data["text/html"] for output in shown[:2])
    assert shown[2].text.split() == [
        bb.fit_wta(bb.example_data("panel"), **PANEL, seed=1).hash,
        "False",
    ]
