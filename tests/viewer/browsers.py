"""Chromium and Firefox behind the same few calls, so that one test runs in both.

Playwright drives Chromium. It cannot drive Debian's Firefox, which is spoken to in WebDriver BiDi.
"""

import base64
import json
import os
import time
from io import BytesIO
from itertools import count
from subprocess import DEVNULL, Popen

import numpy as np
from PIL import Image

#: The seconds that a browser may take over one thing, on a busy machine.
PATIENCE = 90
#: What stands out in a pixel: the red, green or blue channel, none of them, or nothing at all.
RED, GREEN, BLUE, GREY, EMPTY = 0, 1, 2, 3, -1

_HELPERS = """
    const $ = (selector) => document.querySelector(selector);
    const $$ = (selector) => [...document.querySelectorAll(selector)];
    const frame = () => new Promise(requestAnimationFrame);
"""


class Tab:
    """What a user does to a page. Places are in pixels from the window's top left."""

    def run(self, body):
        """The JSON that the body of an async function returns. It may use $, $$ and frame."""
        call = f"(async () => {{ {_HELPERS} {body} }})()"
        return json.loads(self.evaluate(f"{call}.then((value) => JSON.stringify(value ?? null))"))

    def open(self, path, width=900, height=700):
        self.resize(width, height)
        self.navigate(path.as_uri())
        self.run("while ($('.view') && !$('.view.ready, .view.failed')) await frame()")
        assert not (failures := self.texts(".view.failed")), failures
        self.settle()

    def settle(self):
        """Wait until the view is drawn, and has stopped flying."""
        self.run("""
            for (let before = null; before !== (before = $('.overlay')?.innerHTML); ) {
                await frame(); await frame(); await frame();
            }""")

    def texts(self, selector):
        return self.run(f"return $$({json.dumps(selector)}).map((each) => each.textContent)")

    def box(self, selector):
        """The left, top, width and height of the first such element."""
        return np.array(
            self.run(f"""
                const {{ x, y, width, height }} = $({json.dumps(selector)}).getBoundingClientRect();
                return [x, y, width, height]""")
        )

    def middle(self, selector):
        box = self.box(selector)
        return box[:2] + box[2:] / 2

    def click(self, target):
        """On a place, or on the middle of an element."""
        if isinstance(target, str):
            self.run(f"$({json.dumps(target)}).scrollIntoView({{ block: 'nearest' }})")
            target = self.middle(target)
        self.drag(target, target)
        self.settle()

    def use(self, name):
        """Click the button or the switch of that name."""
        self.click(f'[aria-label="{name}"]')

    def set(self, name, value):
        self.run(f"""
            const control = $('[aria-label="{name}"]');
            control.value = {json.dumps(value)};
            control.dispatchEvent(new Event("input", {{ bubbles: true }}))""")
        self.settle()

    def image(self):
        """(rows, cols, 4) what the first view has drawn, without its overlay."""
        address = self.run("return $('canvas').toDataURL()")
        return np.array(Image.open(BytesIO(base64.b64decode(address.partition(",")[2]))), int)

    def pixels(self):
        return channels_of(self.image())

    def place_of(self, channel):
        """The middle of the pixels in which a channel stands out."""
        return self.box("canvas")[:2] + np.argwhere(self.pixels() == channel).mean(0)[::-1] + 0.5


def channels_of(image):
    """(rows, cols) of RED, GREEN, BLUE, GREY and EMPTY."""
    channels = np.where(np.ptp(image[..., :3], axis=2) > 40, image[..., :3].argmax(axis=2), GREY)
    return np.where(image[..., 3] > 0, channels, EMPTY)


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page = page
        self.evaluate = page.evaluate
        self.navigate = page.goto

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def drag(self, start, end):
        self.page.mouse.move(*map(round, start))
        self.page.mouse.down()
        self.page.mouse.move(*map(round, end))
        self.page.mouse.up()

    def scroll(self, place, pixels):
        self.page.mouse.move(*map(round, place))
        self.page.mouse.wheel(0, pixels)

    def press(self, *keys):
        self.page.keyboard.press("+".join(keys))

    def pdf(self):
        return self.page.pdf(format="A4")


class FirefoxTab(Tab):
    #: WebDriver's codes for the keys that have no character.
    KEYS = (
        ("Enter", "\ue006"),
        ("Shift", "\ue008"),
        ("Escape", "\ue00c"),
        ("ArrowRight", "\ue014"),
        ("ArrowDown", "\ue015"),
    )
    PREFERENCES = (
        ("webgl.force-enabled", True),  # on a software renderer too
        ("network.dns.disabled", True),
        ("network.proxy.type", 0),
        ("general.smoothScroll", False),
    )

    def __init__(self, program, profile, websocket):
        lines = [f'user_pref("{name}", {json.dumps(value)});' for name, value in self.PREFERENCES]
        (profile / "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--profile", profile, "--remote-debugging-port=0"]
        # Without a screen, WebGL needs Mesa's EGL.
        environment = os.environ | {"MOZ_WEBGL_FORCE_EGL": "1", "EGL_PLATFORM": "surfaceless"}
        self.process = Popen(command, env=environment, stdout=DEVNULL, stderr=DEVNULL)
        file, deadline = profile / "WebDriverBiDiServer.json", time.monotonic() + PATIENCE
        while not (file.exists() and file.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.1)
        address = "ws://{ws_host}:{ws_port}/session".format(**json.loads(file.read_text()))
        self.socket = websocket.create_connection(address, PATIENCE, suppress_origin=True)
        self.numbers, self.errors = count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def close(self):
        self.socket.close()
        self.process.terminate()
        self.process.wait()

    def send(self, method, **parameters):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv())).get("id") != number:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def evaluate(self, expression):
        target = {"context": self.context}
        reply = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"]["value"]

    def navigate(self, address):
        self.send("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.send("browsingContext.setViewport", context=self.context, viewport=size)

    def act(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])

    def drag(self, start, end):
        first, second = ({"type": "pointerMove", **_at(place)} for place in (start, end))
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self.act("pointer", first, down, second, up)

    def scroll(self, place, pixels):
        self.act("wheel", {"type": "scroll", **_at(place), "deltaX": 0, "deltaY": pixels})

    def press(self, *keys):
        codes = [dict(self.KEYS).get(key, key) for key in keys]
        downs = [{"type": "keyDown", "value": code} for code in codes]
        self.act("key", *downs, *({"type": "keyUp", "value": code} for code in codes[::-1]))

    def pdf(self):
        a4 = {"width": 21.0, "height": 29.7}
        return base64.b64decode(
            self.send("browsingContext.print", context=self.context, page=a4)["data"]
        )


def _at(place):
    return {"x": round(place[0]), "y": round(place[1])}
