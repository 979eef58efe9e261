#!/usr/bin/env python3
"""Write workbooks, Parquet and MATLAB files and TIFF images with the libraries that users do.

Needs scripts/requirements.txt.
"""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
import xlwt
from openpyxl import Workbook
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from PIL import Image
from scipy.io import savemat

FOLDER = Path(__file__).parents[1] / "crates/temper-data/tests/fixtures"
SALES = pd.DataFrame(
    {
        "soil": ["clay", "clay", "sand", "sand"],
        "day": [date(2020, 1, 2), date(2020, 2, 29), date(2021, 12, 31), date(1999, 3, 4)],
        "sold": [1.5, 2.0, 30.0, 4.25],
    }
)


def write_workbooks() -> None:
    """`SALES`, in which the equal soils are merged cells."""
    book = Workbook()
    book.epoch = CALENDAR_MAC_1904
    sheet = book.worksheets[0]
    for row in [list(SALES), *SALES.values.tolist()]:
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    sheet.merge_cells("A4:A5")
    sheet["XFD1000000"] = "far away"
    larger = book.create_sheet("Larger")
    for row in [["p", "q"], *([n, n * n] for n in range(30))]:
        larger.append(row)
    book.save(FOLDER / "sales-1904.xlsx")

    SALES.set_index(["soil", "day"]).to_excel(FOLDER / "sales.ods")

    old_book = xlwt.Workbook()
    old_sheet = old_book.add_sheet("Sales")
    for column, name in enumerate(SALES):
        old_sheet.write(0, column, name)
    for line, (soil, day, sold) in enumerate(SALES.values, 1):
        if line % 2:
            old_sheet.write_merge(line, line + 1, 0, 0, soil)
        old_sheet.write(line, 1, day, xlwt.easyxf(num_format_str="DD.MM.YYYY"))
        old_sheet.write(line, 2, sold)
    old_book.save(FOLDER / "sales.xls")


def write_parquet() -> None:
    SALES.to_parquet(FOLDER / "sales.parquet")
    stamped = SALES.astype({"day": "datetime64[ns]", "sold": "float32"}).set_index("soil")
    stamped.to_parquet(FOLDER / "sales-indexed.parquet", compression="zstd")


def write_matlab() -> None:
    features = np.array([[1.5, -2], [2.25, 4], [3, 8]])
    labels = np.array([70000, 2, 2], np.int32)
    savemat(FOLDER / "classes.mat", {"X": features, "classes": labels, "count": np.int32(3)})
    savemat(FOLDER / "unclear.mat", {"X": features, "u": labels, "v": labels + 1, "note": "text"})


def write_images() -> None:
    """Images of 4 x 4 whose upper half is one grey or colour, and whose lower half is another."""
    halves = np.repeat([0, 1], 8).reshape(4, 4).astype(np.uint8)
    palette = Image.fromarray(halves)
    palette.putpalette([255, 0, 0, 0, 0, 255])
    palette.save(FOLDER / "palette.tif", compression="tiff_lzw")
    grey_and_alpha = np.dstack([np.full_like(halves, 90), 255 - 255 * halves])
    Image.fromarray(grey_and_alpha).save(FOLDER / "grey-alpha.tif")
    tifffile.imwrite(FOLDER / "float.tif", (0.2 + 0.6 * halves).astype(np.float32))
    tifffile.imwrite(FOLDER / "signed.tif", -1000 + 1400 * halves.astype(np.int16), byteorder=">")


if __name__ == "__main__":
    write_workbooks()
    write_parquet()
    write_matlab()
    write_images()
