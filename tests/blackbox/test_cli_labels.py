"""The files of --labels and --truth, in the forms that people have them."""

import json

import graphs
import numpy as np
import pytest
from cli import put, tosad


@pytest.fixture
def run(tmp_path):
    graph = put(tmp_path / "classifier.json", graphs.identity("INT8", (1, 3)))
    put(tmp_path / "x.npy", [[3, 2, 1]])
    for name, best in {"a": 0, "b": 1, "c": 2, "d": 2}.items():
        put(tmp_path / f"set/{name}.npy", np.eye(3, dtype=int)[None, best])
    put(tmp_path / "stack.npy", np.eye(3, dtype=int)[[0, 1, 2, 2]])
    return lambda *arguments, **options: tosad("run", graph, *arguments, cwd=tmp_path, **options)


def read_labels(run, folder, saved, **options):
    lines = run("x.npy", "--labels", put(folder / "labels", saved), **options).splitlines()
    return [line.split("\t")[2] for line in lines]


@pytest.mark.parametrize(
    "saved",
    [
        "cat\ncafé, hot\n1 owl".encode("utf-8-sig"),
        "cat\r\ncafé, hot\r\n1 owl\r\n\r\n".encode("utf-16"),
        " cat \rcafé, hot\t\r1 owl\r",
        "# classes\n\ncat\n\ncafé, hot\n1 owl\n",
        'cat,\n"café, hot",\n1 owl,\n',
        "cat\ncafé, hot\n1 owl\n\nand 255 marks the pixels that are left out of it\nall.\n",
        "n001 cat\nn002 café, hot\nn003 1 owl\n",
        "  0  cat\n  1  café, hot\n  2  1 owl\n",
        "2 1 owl\n0 cat\n1 café, hot\n",
        "1. cat\n2. café, hot\n3. 1 owl\n",
        "3:1 owl\n1:cat\n2:café, hot\n",
        "[0] cat\n[1] café, hot\n[2] 1 owl\n",
        "(2) -> 1 owl\n(0) -> cat\n(1) -> café, hot\n",
        'cat,"café, hot",1 owl',
        "Label\ncat\ncafé, hot\n1 owl\n",
        'name,r,g,b\ncat,1,2,3\n"café,\nhot",0,0,0\n1 owl,2,2,2\n',
        "| id | name |\n|--:|---|\n| 2 | 1 owl |\n| 0 | cat |\n| 1 | café, hot |\n",
        "# it's a map\nitem { id: 3 name: '1 owl' keypoints { id: 0 } }\n"
        'item{name:"cat",id:1} item: { id: 2 name: "café, hot" }',
        "café, hot\t1\ncat\t0\n1 owl\t2\n",
        '0,/m/001,cat\n1,/m/002,"café, hot"\n2,/m/003,1 owl\n',
        'id,name\n0,cat\n1,"café, hot"\n2,1 owl\n',
        'index,mid,display_name\n1,/m/002,"café, hot"\n0,/m/001,cat\n2,/m/003,1 owl\n',
        "Our classes\n\nName;Label;Colour\ncat;1;red\ncafé, hot;2;red\n1 owl;3;red\n;;\n",
        ',label\n0,cat\n1,"café, hot"\n2,1 owl\n',
        '["cat", "caf\\u00e9, hot", "1 owl"]',
        '[\n "cat",\n "café, hot",\n "1 owl",\n]\n',
        '```json\n["cat", "café, hot", "1 owl"]\n```\n',
        "CLASSES = ('cat', 'café, hot',  # drinks\n  '1 owl')\n",
        "{0: 'cat',\n 2: '1 owl',\n 1: 'café, hot'}\n",
        '{"1 owl": 2, "cat": 0, "café, hot": 1}',
        '{"0": ["n001", "cat"], "1": ["n002", "café, hot"], "2": ["n003", "1 owl"]}',
        '{"eps": Infinity, "id2label": {"1": "café, hot", "0": "cat", "2": "1 owl"}}',
        '{"categories": [{"id": 1, "name": "cat"}, {"name": "1 owl", "id": 3},'
        ' {"id": 2, "name": "café, hot"}]}',
        "path: x\nnames:\n  0: cat # one\n  1: café, hot\n  2: '1 owl'\nnc: 3\n",
        "nc: 3\nnames: [cat, 'café, hot', 1 owl]\nval: x\n",
        "".join(
            f'item {{\n  name: "/m/0{n}"\n  id: {n}\n  display_name: "{name}"\n}}\n'
            for n, name in enumerate(["cat", "café, hot", "1 owl"], 1)
        ),
    ],
)
def test_labels_as_people_save_them(run, tmp_path, saved):
    assert read_labels(run, tmp_path, saved) == ["cat", "café, hot", "1 owl"]


@pytest.mark.parametrize(
    "labels",
    [
        ["1 star", "2 stars", "3 stars"],
        ["class 0", "class 1", "class 2"],
        ["20 limit", "50 limit", "1 way"],
        ["[PAD]", "[UNK]", "the"],
        ["name, title", "class, course", "word, term"],
        ["2", "0", "1"],
        ["3 stars", "1 star", "2 stars"],
        ["0_cat", "10_owl", "1_dog"],
    ],
)
def test_labels_that_only_look_like_more_stay_whole(run, tmp_path, labels):
    assert read_labels(run, tmp_path, "\n".join(labels)) == labels


def test_a_label_that_looks_like_an_id_keeps_its_number(run, tmp_path):
    saved = "/m/market 2\n/a/alley 0\nn001 1\n"
    assert read_labels(run, tmp_path, saved) == ["/a/alley", "n001", "/m/market"]


def test_labels_from_one_may_leave_out_the_background(run, tmp_path):
    assert read_labels(run, tmp_path, "2 dog\n1 cat\n") == ["", "cat", "dog"]


@pytest.mark.parametrize(
    "saved, cause",
    [
        ("cat\ndog\n", "background"),
        ("Our pets\na\nb\nc\n", "heading"),
        ("2_fox\n0_cat\n1_dog\n", 'out of order, as at "0_cat"'),
        ("2 fox\n0 cat\ndog\n", "out of order"),
        ("a\nb\nc\n\nd\ne\n", "5 labels"),
        (b"a\ncaf\xe9\nc", "line 2"),
        ("0 cat\n2 dog\n2 fox\n", 'both "dog" and "fox"'),
        ("0 cat\n1 dog\n3 fox\n", "from 0 to 3"),
        ('[\n"cat"\n"dog",\n"fox"]', "line 3"),
        ('{"model_type": "resnet", "depths": [1, 2, 3]}', "id2label"),
    ],
)
def test_labels_that_would_be_misread_are_refused(run, tmp_path, saved, cause):
    read_labels(run, tmp_path, saved, status=1, says=[cause])


def read_truth(run, folder, samples, saved, labels=None, **options):
    labels = put(folder / "labels", labels or "n001 tabby, tabby cat\nn002 dog\nn003 Red_fox\n")
    truth = put(folder / "truth", saved)
    answer = run(samples, "--labels", labels, "--truth", truth, "--json", **options)
    return answer and [sample["truth"] for sample in json.loads(answer)["samples"]]


@pytest.mark.parametrize(
    "samples, saved",
    [
        ("set", "label,filename\ndog,b.jpg\ntabby cat,a.jpg\nred fox,c.jpg\ndog,d.jpg\n"),
        ("set", "filename,label,Remarks\na.jpg,0,2\nb.jpg,1,2\nc.jpg,2,2\nd.jpg,1,\n"),
        ("set", 'file,note,label\na.jpg,"x\nd.jpg,""y"",2",0\nb.jpg,5",1\nc.jpg,,2\nd.jpg,,1\n'),
        ("set", "file,prediction,actual\nd.jpg,0,1\nb.jpg,0,1\nc.jpg,0,2\na.jpg,1,0\n"),
        ("set", "Set 1\n;Class;Image ID\n0;1;d\n1;2;c\n2;1;b\n3;0;a\n"),
        ("set", '"tabby, tabby cat"\nn002\nRED FOX\ndog\n'),
        ("set", "1 d.jpg\n0 a.jpg\n1 b.jpg\n2 c.jpg\n"),
        ("set", "C:\\v1.0\\a.jpg,tabby\n./x/b.jpg,1\nc.jpg,2\nd.jpg,1\ne.jpg,0\n"),
        ("set", '{"d.jpg": 1, "c.jpg": "n003", "b.jpg": "dog", "a.jpg": 0}'),
        ("stack.npy", "label\n0\n1\n2.000e+00\n1\n"),
        ("stack.npy", "id,label\n3,2\n1,0\n4,1\n2,1\n"),
        ("stack.npy", "a.jpg 0\nb.jpg 1\nc.jpg 2\nd.jpg 1\n"),
        ("stack.npy", "[0, 1, 2, 1,]"),
    ],
)
def test_truth_as_people_save_it(run, tmp_path, samples, saved):
    assert read_truth(run, tmp_path, samples, saved) == [0, 1, 2, 1]


def test_truth_counts_as_the_labels_do_where_that_shows(run, tmp_path):
    labels = "1 cat\n2 dog\n3 fox\n"
    assert read_truth(run, tmp_path, "set", "1\n2\n3\n2\n", labels) == [0, 1, 2, 1]
    assert read_truth(run, tmp_path, "set", "0\n1\n2\n1\n", labels) == [0, 1, 2, 1]
    read_truth(run, tmp_path, "set", "1\n2\n2\n1\n", labels, status=1, says=["count from 1"])


@pytest.mark.parametrize(
    "saved, cause",
    [
        ("bird\ncrane\nbird\nbird\n", '"crane" could mean two'),
        ("file,label\na.jpg,0\nb.jpg,0\nc.jpg,0\n", "no line for d.npy"),
        ("file,label\nw.jpg,0\nx.jpg,0\ny.jpg,0\nz.jpg,0\n", "no line for a.npy"),
        ("file,breed,age\na.jpg,0,1\nb.jpg,0,1\nc.jpg,0,1\nd.jpg,0,1\n", "which column"),
        ("a.jpg 0\nb.jpg 0\nc.jpg 0\nd.jpg 0\nd.png 1\n", "second class"),
    ],
)
def test_truth_that_would_be_misread_is_refused(run, tmp_path, saved, cause):
    labels = "bird, crane\ncrane, hoist\nfox\n"
    read_truth(run, tmp_path, "set", saved, labels, status=1, says=[cause])
