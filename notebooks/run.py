"""Execute the notebooks, and fail at the first error. Nothing is downloaded."""

import argparse
import time
from pathlib import Path

import nbformat
import stand_ins
from nbclient import NotebookClient

FOLDER = Path(__file__).resolve().parent


def execute(path):
    """The notebook with fresh outputs, and with no trace of the machine or of the stand-ins."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import stand_ins; stand_ins.install()"))
    where = {"metadata": {"path": FOLDER}}
    NotebookClient(notebook, timeout=900, record_timing=False, resources=where).execute()
    del notebook.cells[0]
    for cell in notebook.cells:
        for numbered in (cell, *cell.get("outputs", [])):
            if numbered.get("execution_count"):
                numbered.execution_count -= 1
    notebook.metadata.language_info = {"name": "python"}
    return notebook


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: all")
    parser.add_argument("--save", action="store_true", help="store the new outputs")
    options = parser.parse_args()
    for path in options.notebooks or sorted(FOLDER.glob("*.ipynb")):
        source = path.read_text("utf-8")
        replaced = " and ".join(name for name in stand_ins.needed() if name in source)
        if replaced and options.save:
            parser.error(f"{path.name} is saved only with the real data of {replaced}.")
        start = time.perf_counter()
        notebook = execute(path)
        print(f"{path.name} ran in {time.perf_counter() - start:.0f} s.", flush=True)
        if replaced:
            print(
                f"  SYNTHETIC stand-ins replaced {replaced}, as the data folder lacks the real "
                "files. This checked the code, not the results."
            )
        if options.save:
            nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
