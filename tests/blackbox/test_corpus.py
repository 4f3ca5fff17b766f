"""Graphs with the reference model's results, through the daemon, where the corpus is present.

A case is a folder in the layout of Arm's tools. Inputs travel as the .npy files that they are.
"""

import collections
import io
import json
import os
import tarfile
import urllib.parse

import numpy as np
import pytest
from harness import CORPUS, SANITIZED, Reply, form, npy

ARCHIVES = [*sorted(CORPUS.glob("*.tar.xz")), *sorted(CORPUS.glob("import/*.tar.xz"))]
SOURCES = [*ARCHIVES, CORPUS / "first", *sorted(CORPUS.glob("models/*"))]
# All of it takes minutes, so of each archive only every nth case is tried unless this is set to 1.
STRIDE = int(os.environ.get("TOSAD_CORPUS_STRIDE", 47 if SANITIZED else 11))

pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="there is no corpus")


def read_cases(source):
    """{folder: {file name: bytes}}"""
    if source.is_dir():
        folders = [desc.parent for desc in sorted(source.rglob("desc.json"))]
        return {f.name: {file.name: file.read_bytes() for file in f.iterdir()} for f in folders}
    cases, numbers = collections.defaultdict(dict), {}
    with tarfile.open(source, "r:xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            folder, name = os.path.split(member.name)
            if numbers.setdefault(folder, len(numbers)) % STRIDE == 0:
                cases[folder][name] = archive.extractfile(member).read()
    return cases


def call(link, method, path, body=None, headers=None):
    link.request(method, path, body, headers or {})
    return Reply.read(link.getresponse())


def as_input(data, dtype):
    """Arm's tools save an unsigned tensor as signed bit patterns."""
    return npy(np.load(io.BytesIO(data)).astype(dtype.lower())) if dtype[0] == "U" else data


def compare(got, expected, tolerance):
    # Old reference models save a scalar with the shape [1].
    assert got.shape == expected.shape or (got.shape, expected.size) == ((), 1)
    if got.dtype.kind == "f":
        bounds = {"rtol": 0, "atol": 0} | tolerance
        assert np.allclose(got.astype("f8"), expected.astype("f8"), equal_nan=True, **bounds)
    else:
        assert np.all(got == (expected.astype(got.dtype) if got.dtype.kind == "u" else expected))


def check(link, files, graph):
    desc = json.loads(files["desc.json"])
    upload = call(link, "POST", "/models", files[graph])
    if desc["expected_failure"]:
        upload.expect(400 if upload.status == 400 else 422)
        return
    assert upload.status in (200, 201), upload.body
    path = f"/models/{upload.json['id']}"
    if desc.get("by_position"):
        ours = dict(zip(desc["ofm_name"], (tensor["name"] for tensor in upload.json["outputs"])))
        assert len(ours) == len(upload.json["outputs"])
        desc["ifm_name"] = [tensor["name"] for tensor in upload.json["inputs"]]
        desc["ofm_name"] = [ours[name] for name in desc["ofm_name"]]
        desc["tolerance"] = {ours[name]: value for name, value in desc.get("tolerance", {}).items()}
    dtypes = {tensor["name"]: tensor["dtype"] for tensor in upload.json["inputs"]}
    inputs = zip(desc["ifm_name"], desc["ifm_file"])
    body, headers = form({name: as_input(files[file], dtypes[name]) for name, file in inputs})
    headers["Accept"] = "application/x-npz"

    runs = {"": dict(zip(desc["ofm_name"], desc["ofm_file"]))}
    if "inner" in desc:
        runs[urllib.parse.urlencode({"output": list(desc["inner"])}, True)] = desc["inner"]
    for query, expected in runs.items():
        reply = call(link, "POST", f"{path}/run?{query}", body, headers).expect(200)
        outputs = np.load(io.BytesIO(reply.body))
        for name, file in expected.items():
            tolerance = desc.get("tolerance", {}).get(name, {})
            compare(outputs[name], np.load(io.BytesIO(files[file])), tolerance)
    call(link, "DELETE", path).expect(204)


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_corpus(serve, source):
    links = {"best": serve().connect()}
    if not (SANITIZED and source.parent.name == "models"):  # whole networks would take minutes
        links["portable"] = serve("--isa", "portable").connect()
    cases, failures = read_cases(source), []
    assert cases
    for folder, files in cases.items():
        for graph in (name for name in files if name.startswith("test.")):
            for level, link in links.items():
                try:
                    check(link, files, graph)
                except AssertionError as failure:
                    failures.append(f"{folder}/{graph}, {level}: {str(failure).splitlines()[0]}")
    for link in links.values():
        link.close()
    assert not failures, f"{len(failures)} failed:\n" + "\n".join(failures[:20])
