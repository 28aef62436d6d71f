"""Inputs beyond the limits are refused before they are unpacked."""

import gzip
from dataclasses import replace

import h5py
import nibabel
import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from cogfit import limits
from cogfit.errors import InputError
from cogfit.io import read_features, read_rdms
from cogfit.io.brain.images import open_image


@pytest.fixture
def lower(monkeypatch):
    return lambda name, most: monkeypatch.setattr(limits, name, replace(getattr(limits, name), most=most))


def refused(path, unit, read=read_features, **options):
    with pytest.raises(InputError, match=f"{path.name}.* {unit}.* over the limit"):
        read(path, **options)


def test_a_limit_itself_is_allowed():
    limits.RESAMPLES.check(1_000_000, "resamples")
    with pytest.raises(InputError, match="1,000,001 resamples is over the limit of 1,000,000"):
        limits.RESAMPLES.check(1_000_001, "resamples")


def test_unpacked_size(lower, write, tmp_path):
    zeros = np.zeros((400, 400))
    np.savez_compressed(tmp_path / "a.npz", data=zeros)
    savemat(tmp_path / "a.mat", {"data": zeros}, do_compression=True)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=zeros, compression="gzip")
    write(gzip.compress(b"0,0\n" * 30_000), "a.csv.gz")
    book = openpyxl.Workbook()
    for k in range(4):
        book.active.append([k, str(k) * 30_000])
    book.save(tmp_path / "a.xlsx")
    lower("UNPACKED_BYTES", 100_000)
    lower("TABLE_BYTES", 100_000)
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 100_000
        refused(path, "bytes", by_position=True)


def test_a_small_file_that_claims_a_vast_array(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        )
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (10**6, 10**6), "f8", chunks=(10, 10))
    for path in tmp_path.iterdir():
        refused(path, "numbers", by_position=True)


def test_a_far_off_cell_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    refused(tmp_path / "a.xlsx", "cells")


def test_one_long_line_among_many_short_ones(write):
    refused(write("a,1\n" * 10_000 + "b" + ",1" * 10_000), "cells")


def test_items(write):
    refused(write("item,x\n" + "".join(f"i{k},1\n" for k in range(20_001))), "items")
    pairs = write("item1,item2,value\n" + "".join(f"i{k},j{k},1\n" for k in range(10_001)))
    refused(pairs, "items", read_rdms, measure="distance")


def test_arrays_packed_inside_a_gifti(lower, tmp_path):
    array = nibabel.gifti.GiftiDataArray(np.zeros(50_000, np.float32), encoding="GZipBase64Binary")
    nibabel.GiftiImage(darrays=[array]).to_filename(path := tmp_path / "a.gii")
    assert open_image(path).space.vertices == 50_000
    path.write_text(path.read_text().replace('Dim0="50000"', 'Dim0="5"'))
    lower("UNPACKED_BYTES", 100_000)
    refused(path, "bytes", open_image)
