import zipfile
from pathlib import Path

import openpyxl

from asktell import Choice, Optimizer, Real

SPACE = {"temp": Real(20, 120), "ligand": Choice(["XPhos", "PPh3", "dppf"])}
HEADER = ["temp", "ligand", "yield"]


def study(space=SPACE, storage=None, seed=0):
    return Optimizer(space, direction={"yield": "maximize"}, strategy="random", seed=seed, storage=storage)


def text_file(text, name="sheet.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def workbook(rows, name="book.xlsx", percent=(), merge=(), **other_tabs):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in percent:
        book.active[cell].number_format = "0%"
    for area in merge:
        book.active.merge_cells(area)
    for title, other_rows in other_tabs.items():
        tab = book.create_sheet(title)
        for row in other_rows:
            tab.append(row)
    book.save(name)
    return name


def edit_xml(name, old, new):
    """Stands in for Excel, which saves what openpyxl cannot: a formula with its value."""
    with zipfile.ZipFile(name) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    assert any(old in data for data in parts.values())
    with zipfile.ZipFile(name, "w") as archive:
        for part, data in parts.items():
            archive.writestr(part, data.replace(old, new))


def values(opt):
    return [trial.value for trial in opt.trials]
