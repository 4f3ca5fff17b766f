"""The web console, in real Chromium against the real daemon."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys

import graphs
import numpy as np
import pytest
from harness import npy, wait_until
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

SCRIPT = "<script>"
MARKUP = "<img src=x onerror=alert(1)>"
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)


@pytest.fixture(scope="module")
def browser():
    if os.environ.get("TOSAD_SANITIZE"):
        pytest.skip("the browser learns nothing new from an instrumented daemon")
    driver = shutil.which("chromedriver")
    if not driver:
        assert not os.environ.get("CI"), "CI must have Chromium"
        pytest.skip("needs chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.add_argument("--headless")
    options.add_argument("--no-sandbox")  # which root cannot have
    options.add_argument("--disable-gpu")
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def open(self, daemon, graph=None):
        model = daemon.upload(graph) if graph else ""
        self.browser.get("about:blank")
        self.browser.get(f"{daemon.url}/#{model}")
        if graph:
            self.expect(".heading", model)

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return wait_until(lambda: self.all(selector), selector)[0]

    def text(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)"
        return "\n".join(self.browser.execute_script(script, selector))

    def expect(self, selector, text):
        wait_until(lambda: text in self.text(selector), f"{text!r} in {selector}")

    def click(self, text):
        path = f"//*[self::button or self::label or self::summary][normalize-space()='{text}']"
        self.browser.find_element(By.XPATH, path).click()

    def control(self, label):
        return self.browser.find_element(By.XPATH, f"//label[text()='{label}']/*")

    def type(self, label, text):
        self.control(label).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.TAB)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def choose(self, selector, name, content):
        (self.folder / name).write_bytes(content)
        self.one(f"{selector} input[type=file]").send_keys(str(self.folder / name))

    def give(self, name, content, nth=1):
        self.choose(f".input:nth-child({nth})", name, content)
        self.expect(f".input:nth-child({nth}) .muted", name)

    def drop(self, name, content):
        script = """
            const [name, data] = arguments, dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Uint8Array.from(data)], name));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        """
        self.browser.execute_script(script, name, list(content))

    def run(self):
        self.click("Run")
        self.expect(".run [role=status]", "Computed in")

    def save_card(self):
        self.click("Save card")
        self.expect(".editor [role=status]", "Saved")

    def values(self):
        self.click("Values")
        return self.text(".values").split()


@pytest.fixture
def page(browser, tmp_path):
    """Fails the test on any uncaught exception or breach of the content security policy."""
    browser.set_window_size(1300, 900)
    yield Page(browser, tmp_path)
    assert [line for line in browser.get_log("browser") if line["source"] != "network"] == []


def encode(pixels, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def test_files_need_no_token_and_carry_the_policy(serve, tmp_path):
    (tmp_path / "token").write_text("a-token-for-running\n")
    daemon = serve("--token-file", tmp_path / "token")
    for path, kind in [("/", "text/html"), ("/console/app.js", "text/javascript")]:
        headers = daemon.get(path).expect(200).headers
        assert headers.get_content_type() == kind
        assert "default-src 'none'" in headers["Content-Security-Policy"]
    daemon.get("/console/console.c").expect(404)


def test_drop_run_and_delete_a_graph_whose_names_are_markup(page, serve):
    daemon = serve()
    page.open(daemon)
    page.expect("main", "Drop a graph")
    graph = graphs.identity("INT32", (2, 3), x=SCRIPT, y=MARKUP)
    page.drop("my graph.json", graph)
    page.expect("#models", "my_graph")
    page.expect(".heading", hashlib.sha256(graph).hexdigest())
    assert page.text(".signature tbody tr").splitlines() == [
        f"Input\t{SCRIPT}\tINT32\t[2, 3]",
        f"Output\t{MARKUP}\tINT32\t[2, 3]",
    ]
    page.run()
    example = daemon.get("/models/my_graph/example").json["inputs"]
    assert page.values() == [str(value) for value in daemon.run("my_graph", example)[MARKUP]]
    assert MARKUP in page.text(".output h4")
    assert page.all("main script, main img") == []

    page.click("Delete")
    page.browser.switch_to.alert.accept()
    page.expect("main", "Drop a graph")
    assert daemon.get("/models").json == []


def test_an_upload_never_takes_another_models_name(page, daemon):
    first = daemon.upload(graphs.add_constant(1), "taken")
    page.open(daemon)
    page.choose(".drop", "taken.json", graphs.add_constant(2))
    page.expect(".heading", hashlib.sha256(graphs.add_constant(2)).hexdigest())
    assert daemon.get("/models/taken").json["id"] == first


def test_errors_appear_beside_their_causes(page, daemon):
    page.open(daemon, graphs.binary("INTDIV"))
    page.choose(".drop", "cut.json", graphs.binary()[:99])
    page.expect("#upload-error", "cut.json: ")

    page.choose(".input", "notes.txt", b"words")
    page.expect(".input:nth-child(1) .error", "neither a .npy file nor a picture")

    page.give("wide.npy", npy(np.ones((2, 4))), nth=2)
    page.click("Run")
    page.expect(".input:nth-child(2) .error", "shape")
    assert page.text(".input:nth-child(1) .error") == ""

    page.give("zeros.npy", npy(np.zeros((2, 3))), nth=2)
    page.click("Run")
    page.expect(".run > .error", "INTDIV")


def test_top_classes_with_labels_and_a_histogram(page, daemon):
    page.open(daemon, graphs.identity("INT8", (1, 7)))
    page.give("scores.npy", npy([[3, -9, 100, 7, 7, 50, -128]]))
    page.run()
    assert page.text(".ranking td:first-child").split() == ["2", "5", "3", "4", "0"]

    page.choose(".labels", "short.txt", b"a\nb\n")
    page.expect(".editor .error", "2 labels, but there are 7 classes")
    labels = ["a", "b", SCRIPT, "d", "e", "café", "g"]
    page.choose(".labels", "notepad.txt", "\r\n".join([*labels, ""]).encode("utf-16"))
    page.expect(".labels", "7 labels")
    page.save_card()
    page.expect(".ranking", SCRIPT)
    assert page.text(".ranking td:nth-child(2)").split() == [SCRIPT, "café", "d", "e", "a"]

    page.click("Histogram")
    counts = [int(bar.get_attribute("title").split()[0]) for bar in page.all(".histogram div")]
    assert (counts[0], counts[-1], sum(counts)) == (1, 1, 7)


@pytest.mark.parametrize(
    ("dtype", "values", "shown"),
    [
        ("INT64", np.int64([2**63 - 1, -(2**53) - 1]), [str(2**63 - 1), str(-(2**53) - 1)]),
        ("FP32", np.float32([np.nan, -np.inf, 0.1]), ["NaN", "-Infinity", "0.1"]),
        ("BOOL", np.array(True), ["true"]),
    ],
)
def test_values_are_shown_exactly(page, daemon, dtype, values, shown):
    page.open(daemon, graphs.identity(dtype, values.shape))
    page.give("values.npy", npy(values))
    page.run()
    for view in ["Top classes", "Histogram"]:
        page.click(view)
    assert page.values() == shown


def test_probabilities_are_those_of_the_daemon(page, daemon):
    graph, scores = graphs.identity("INT8", (1, 3)), npy([[3, 12, 9]])
    model = daemon.upload(graph)
    output = {"scale": 0.25, "zero_point": 2, "softmax": True, "labels": ["cat", "dog", "fox"]}
    daemon.put(f"/models/{model}/card", {"outputs": {"y": output}})
    page.open(daemon, graph)
    page.give("scores.npy", scores)
    page.run()
    classes = daemon.post(f"/models/{model}/run?top=5", scores).json["classes"]
    assert page.text(".ranking td:not(:has(.bar))").split() == [
        text for c in classes for text in (str(c["index"]), c["label"], f"{c['score']:.1%}")
    ]
    pasted = subprocess.check_output(page.text(".code"), shell=True, cwd=page.folder)
    assert json.loads(pasted)["classes"] == classes


def test_each_form_of_labels_is_read_right_or_refused(page, daemon):
    page.open(daemon, graphs.identity("FP32", (1, 3)))
    for name, text, shown in [
        ("unordered.txt", "2 fox\n0 cat\n1 dog\n", "cat, dog, fox"),
        ("from1.txt", "1: ant\n2: bee\n3: fly", "ant, bee, fly"),
        ("config.json", '{"id2label": {"1": "elm", "0": "ash", "2": "oak"}}', "ash, elm, oak"),
        ("keras.json", '{"0": ["n1", "a"], "1": ["n2", "b"], "2": ["n3", "c"]}', "a, b, c"),
        ("twice.txt", "0 cat\n0 dog\n2 fox\n", "two labels the same number"),
        ("map.csv", "0,/m/1,cat\n1,/m/2,dog\n2,/m/3,fox\n", "has columns"),
    ]:
        page.choose(".labels", name, text.encode())
        page.expect(".labels, .editor .error", shown)


def test_a_picture_comes_back_as_an_image_whatever_its_kind(page, daemon):
    pixels = PIXELS.copy()
    pixels[0, 0] = 0, 128, 255  # so that the image's range is that of a byte
    graph = graphs.identity("INT16", (1, 4, 5, 3))
    bare = {"scale": 1 / 255, "picture": {"mean": 0, "std": 1}}
    daemon.put(f"/models/{daemon.upload(graph)}/card", {"inputs": {"x": bare}}).expect(200)
    page.open(daemon, graph)
    page.give("picture.png", encode(pixels))
    page.run()
    assert np.array_equal(np.int32(page.values()), pixels.ravel())
    page.click("Image")
    script = "return [...arguments[0].getContext('2d').getImageData(0, 0, 5, 4).data]"
    drawn = np.reshape(page.browser.execute_script(script, page.one(".image")), (4, 5, 4))
    assert np.array_equal(drawn[..., :3], pixels)

    page.choose(".input", "other.bmp", encode(255 - pixels, "BMP"))
    page.expect(".input", "other.png")
    page.run()
    assert np.array_equal(np.int32(page.values()), 255 - pixels.ravel())

    page.give("cut.png", encode(pixels)[:60])
    page.click("Run")
    page.expect(".run", "cut short")


def test_the_card_is_edited_kept_and_applied(page, daemon):
    graph = graphs.identity("FP32", (1, 3, 4, 5), x="__proto__")
    card = f"/models/{daemon.upload(graph)}/card"
    page.open(daemon, graph)
    page.give("picture.png", encode(PIXELS))
    page.click("Run")
    page.expect(".input .error", 'needs "mean" and "std"')

    Select(page.control("Scaling")).select_by_visible_text("ImageNet")
    page.type("Std", "0")
    page.click("Save card")
    page.expect(".editor .error", "other than 0")
    page.type("Std", "0.5")
    Select(page.control("Channels")).select_by_visible_text("BGR")
    page.save_card()
    picture = {"channels": "BGR", "mean": [0.485, 0.456, 0.406], "std": [0.5]}
    assert daemon.get(card).json == {"inputs": {"__proto__": {"picture": picture}}}
    page.run()
    expected = (PIXELS[..., ::-1] / 255 - picture["mean"]) / 0.5
    assert np.allclose(np.float64(page.values()), expected.transpose(2, 0, 1).ravel(), atol=1e-6)

    page.open(daemon, graph)
    assert page.control("Std").get_attribute("value") == "0.5"
    page.click("JSON")
    assert json.loads(page.one("textarea").get_attribute("value")) == daemon.get(card).json
    page.drop("any.card.json", '{"outputs": {"y": {"softmax": true}}}'.encode("utf-16"))
    page.expect(".editor", "Not saved")
    page.save_card()
    assert daemon.get(card).json == {"outputs": {"y": {"softmax": True}}}
    page.click("Reset")
    page.browser.switch_to.alert.accept()
    wait_until(lambda: daemon.get(card).json == {})


def test_a_key_of_a_served_card_can_be_taken_away(page, serve, tmp_path):
    (tmp_path / "net.json").write_bytes(graphs.identity("INT8", (1, 2)))
    (tmp_path / "net.card.json").write_text('{"outputs": {"y": {"labels": ["a", "b"]}}}')
    daemon = serve(tmp_path / "net.json")
    page.open(daemon)
    page.expect(".labels", "2 labels")
    page.click("Remove")
    page.save_card()
    assert daemon.get("/models/net/card").json == {}


def test_a_detectors_boxes_lie_where_the_crop_puts_them(page, daemon):
    constants = {
        "scores": [[0.9, 0.1, 0.8]],
        "boxes": [[[0, 0, 0.5, 1], [0, 0, 1, 1], [0, 0, 1, 1]]],
        "count": [2],
        "classes": [[1, 0, 0]],
    }
    tensors = [graphs.tensor(k, "FP32", np.shape(v), np.float32(v)) for k, v in constants.items()]
    tensors.append(graphs.tensor("x", "FP32", (1, 8, 8, 3)))
    graph = graphs.graph(graphs.block([], tensors, "x", constants))
    card = {
        "inputs": {"x": {"picture": {"resize": 8, "std": 1}}},
        "outputs": {"classes": {"holds_classes": True, "labels": ["cat", MARKUP]}},
    }
    daemon.put(f"/models/{daemon.upload(graph)}/card", card)
    page.open(daemon, graph)
    page.give("wide.png", encode(np.zeros((100, 200), np.uint8)))
    page.run()
    assert page.text(".box") == f"{MARKUP} · 0.90"
    box, scene = page.one(".box").rect, page.one(".scene canvas").rect
    place = [box["x"] - scene["x"], box["y"] - scene["y"], box["width"], box["height"]]
    assert np.allclose(place, [50, 0, 100, 50], atol=1)
    page.type("Least score", "0")
    assert len(page.all(".box")) == 2


def test_the_page_keeps_to_the_name_that_was_asked_for(page, daemon):
    model = daemon.upload(graphs.add_constant(77), "canary")
    daemon.upload(graphs.add_constant(77), "prod")
    page.open(daemon)
    for name in ["prod", "canary", model[:12], model]:
        page.browser.get(f"{daemon.url}/#{name}")
        page.expect(".code", f"/models/{name}/run")
    page.browser.get(f"{daemon.url}/#staging")
    page.expect("main", "No model is named staging")


def test_the_chart_has_each_step_of_the_profile(page, daemon):
    page.open(daemon, graphs.add_constant(5))
    page.run()
    assert [bar.get_attribute("title").split(":")[0] for bar in page.all(".timeline div")] == [
        "ADD → y"
    ]
    page.click("Steps, slowest first")
    page.expect(".scroll", "y\tADD")


def test_the_snippets_work_as_pasted(page, daemon, tmp_path):
    def run_snippets():
        page.click("curl")
        curl = subprocess.check_output(page.text(".code"), shell=True, cwd=tmp_path)
        page.click("Python")
        program = page.text(".code") + "\nprint(outputs['y'].ravel().tolist())"
        python = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
        return json.loads(curl)["outputs"]["y"]["data"], json.loads(python.splitlines()[-1])

    names = [SCRIPT, 'it\'s "$HOME"']
    tensors = [graphs.tensor(name, "INT32", [2]) for name in [*names, "y"]]
    block = graphs.block([graphs.operator("SUB", names, "y")], tensors, names, "y")
    page.open(daemon, graphs.graph(block))
    page.run()
    shown = [int(value) for value in page.values()]
    assert run_snippets() == (shown, shown)

    page.give("a; b.npy", npy([10, 20]))
    page.give("it's.npy", npy([1, 2]), nth=2)
    assert run_snippets() == ([9, 18], [9, 18])


def test_it_asks_for_each_token_when_needed(page, serve, tmp_path):
    (tmp_path / "run").write_text("a-token-for-running\n")
    (tmp_path / "admin").write_text("a-token-for-managing\n")
    page.open(serve("--token-file", tmp_path / "run", "--admin-token-file", tmp_path / "admin"))
    for token in ["a-wrong-token", "a-token-for-running"]:
        page.one("dialog[open] input").send_keys(token, Keys.ENTER)
    page.expect("main", "Drop a graph")
    page.drop("guarded.json", graphs.identity())
    page.one("dialog[open] input").send_keys("a-token-for-managing", Keys.ENTER)
    page.expect(".heading", "guarded")
    page.run()
    assert "$TOSAD_TOKEN" in page.text(".code")
    assert "a-token" not in page.text("body")


def test_the_keyboard_alone_runs_a_model_on_a_narrow_screen(page, daemon):
    def tab_to(name):
        for _ in range(60):
            page.press(Keys.TAB)
            if page.browser.switch_to.active_element.accessible_name == name:
                return
        pytest.fail(f"Tab never reaches {name}")

    page.browser.set_window_size(500, 800)
    page.open(daemon, graphs.identity("INT8", (1, 4), x="long_" * 40))
    tab_to("Run")
    page.press(Keys.ENTER)
    page.one(".ranking")
    tab_to("Top classes")
    page.press(Keys.ARROW_RIGHT)
    page.one(".histogram")
    assert page.browser.execute_script("return document.body.scrollWidth <= innerWidth")
