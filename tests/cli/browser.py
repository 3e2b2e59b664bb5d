"""Headless Chromium, driven through its DevTools pipe. It is given files, and no network."""

import json
import os
import select
import subprocess

FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
)

# A phone, a laptop, a large screen, and the printed width of an A4 page.
VIEWS = [(390, "dark", "screen"), (1280, "light", "screen"), (1920, "light", "screen")]
VIEWS += [(688, "dark", "print")]

# With every fold open: text that overlaps other text, or leaves its chart, its cell or the window.
LAYOUT_FAULTS = """(() => {
  const faults = [], slack = 0.5, root = document.documentElement;
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  dispatchEvent(new Event("resize"));
  const check = (labels, frame) => labels.forEach(({text, box: a}, i) => {
    if (a.left < frame.left - slack || a.right > frame.right + slack ||
        a.top < frame.top - slack || a.bottom > frame.bottom + slack) faults.push(`cut: ${text}`);
    for (const {text: other, box: b} of labels.slice(0, i))
      if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > slack &&
          Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > slack)
        faults.push(`overlap: ${text} / ${other}`);
  });
  for (const chart of document.querySelectorAll("figure, svg:not(figure *, svg *)")) {
    const labels = Array.from(chart.querySelectorAll("text"), (text) => (
      {text: text.textContent, box: text.getBoundingClientRect()}));
    check(labels.filter(({box}) => box.width > 0), chart.getBoundingClientRect());
  }
  const boxes = "figure, .table, .figures > *, .heat > *, .hosts i, li, pre," +
    ".bars > * > :not(.track)";
  for (const box of document.querySelectorAll(boxes))
    if (box.scrollWidth > box.clientWidth + 1)
      faults.push(`clipped: ${box.textContent.slice(0, 60)}`);
  if (document.body && root.scrollWidth > root.clientWidth) faults.push("too wide");
  return faults;
})()"""

FIRST_SCREEN = """Array.from(document.querySelectorAll("h1, .verdict, .figures > *, figcaption"))
  .filter((part) => part.getBoundingClientRect().bottom <= innerHeight)
  .map((part) => part.textContent).join("\\n")"""


class Browser:
    def __init__(self, profile):
        commands, self.commands = os.pipe()
        self.replies, replies = os.pipe()
        plumbing = f'exec "$@" 9>&{replies} 3<&{commands} 4>&9'
        self.process = subprocess.Popen(
            ["bash", "-c", plumbing, "-", "chromium", *FLAGS, f"--user-data-dir={profile}"],
            pass_fds=(commands, replies),
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)
        self.buffer, self.events, self.count, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.buffer:
            assert select.select([self.replies], [], [], 180)[0], "Chromium does not answer"
            more = os.read(self.replies, 1 << 20)
            assert more, "Chromium has gone"
            self.buffer += more
        message, self.buffer = self.buffer.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, width=1280, scheme="light", media="screen"):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", media=media, features=features)
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def faults(self):
        """Of layout, in the console, and whatever the page asked for besides itself."""
        layout = self.evaluate(LAYOUT_FAULTS)
        console = self.seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        urls = [sent["request"]["url"] for sent in self.seen("Network.requestWillBeSent")]
        return layout + console + [url for url in urls[1:] if not url.startswith("data:")]

    def look_at(self, path):
        """Checks the page in every view. Gives the main text of a laptop's first screen."""
        for view in VIEWS:
            self.open(path, *view)
            if view[0] == 1280:
                first_screen = self.evaluate(FIRST_SCREEN)
            assert self.faults() == [], view
        return first_screen

    def close(self):
        os.close(self.commands)
        self.process.terminate()
        self.process.wait()
        os.close(self.replies)
