// Debian's headless Chromium, through the WebDriver protocol.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const IS_ROOT = process.getuid() === 0;
// Given the right to, Chromium raises its GPU process above everything else on the machine, other tests included.
const DRIVER = [...(IS_ROOT ? ["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"] : []), "chromedriver"];
const FLAGS = [
  "--headless",
  // It can reach nothing but the tests' own server.
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--disable-quic",
  "--no-first-run",
  "--no-proxy-server",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  // A software GPU on a busy machine can look like one that has hung.
  "--disable-gpu-watchdog",
  "--window-size=1280,900",
  ...(IS_ROOT ? ["--no-sandbox"] : []),
];
const WEBGPU_FLAGS = [
  "--enable-unsafe-webgpu",
  "--use-webgpu-adapter=swiftshader",
  // These guards make SwiftShader compile six times as slowly. Our kernels must be right without them, and every call
  // and shader is still validated.
  "--enable-dawn-features=disable_robustness,disable_workgroup_init,disable_polyfills_on_integer_div_and_mod",
];
// Without these, WebGPU cannot paint on a canvas.
const CANVAS_FLAGS = ["--enable-features=Vulkan", "--use-vulkan=swiftshader", "--use-angle=swiftshader"];
const ELEMENT_KEY = "element-6066-11e4-a52e-4f735466cecf";
const PATIENCE_SECONDS = 600;

export const KEYS = {
  backspace: "\uE003",
  tab: "\uE004",
  enter: "\uE007",
  shift: "\uE008",
  control: "\uE009",
  escape: "\uE00C",
  home: "\uE011",
  right: "\uE014",
  down: "\uE015",
};

export class Browser {
  #folder = mkdtempSync(join(tmpdir(), "sfumato-browser-"));
  #driver;
  #url;

  /** With a profile of its own. */
  static async start({ webgpu = true, canvas = false } = {}) {
    const browser = new Browser();
    const env = { ...process.env, HOME: browser.#folder, XDG_CONFIG_HOME: browser.#folder };
    browser.#driver = spawn(DRIVER[0], [...DRIVER.slice(1), "--port=0"], { env, stdio: ["ignore", "pipe", "ignore"] });
    const port = await new Promise((resolve, reject) => {
      let output = "";
      browser.#driver.on("error", reject).on("exit", () => reject(new Error(`chromedriver ended: ${output}`)));
      browser.#driver.stdout.on("data", (text) => {
        output += text;
        const found = /successfully on port (\d+)\./.exec(output);
        if (found) resolve(found[1]);
      });
    });
    browser.#url = `http://127.0.0.1:${port}/session`;
    const args = [
      ...FLAGS,
      ...(webgpu ? WEBGPU_FLAGS : []),
      ...(canvas ? CANVAS_FLAGS : []),
      `--user-data-dir=${join(browser.#folder, "profile")}`,
    ];
    const alwaysMatch = {
      "goog:chromeOptions": {
        binary: process.env.SFUMATO_CHROMIUM ?? "/usr/bin/chromium",
        args,
        browserStartupTimeout: 240_000,
      },
      "goog:loggingPrefs": { browser: "SEVERE" },
      timeouts: { script: PATIENCE_SECONDS * 1000 },
    };
    const { sessionId } = await browser.#send("", { capabilities: { alwaysMatch } }).catch(async (error) => {
      await browser.stop();
      throw error;
    });
    browser.#url += `/${sessionId}`;
    return browser;
  }

  async stop() {
    await fetch(this.#url, { method: "DELETE" }).catch(() => {});
    this.#driver.kill();
    await once(this.#driver, "exit");
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 5 });
  }

  visit(url) {
    return this.#send("/url", { url });
  }

  /** Runs a function in the page, so it sees nothing of the test but its arguments. */
  run(work, ...args) {
    return this.#send("/execute/sync", { script: `return (${work})(...arguments)`, args });
  }

  /** Runs it until it gives something. */
  async until(work, ...args) {
    return this.within(PATIENCE_SECONDS, work, ...args);
  }

  async within(seconds, work, ...args) {
    for (const end = Date.now() + seconds * 1000; Date.now() < end; await sleep(100)) {
      const result = await this.run(work, ...args);
      if (result) return result;
    }
    throw new Error(`never true: ${work}\n${await this.run(() => document.body.innerText)}`);
  }

  /** Empty if it is hidden. */
  text(selector) {
    return this.run(
      (css) => [document.querySelector(css)].find((one) => one.checkVisibility())?.innerText ?? "",
      selector,
    );
  }

  async click(selector) {
    await this.#send(`${await this.#find(selector)}/click`, {});
  }

  async type(selector, text) {
    await this.#send(`${await this.#find(selector)}/value`, { text });
  }

  /** Together, at whatever has the focus. */
  press(...keys) {
    const actions = ["keyDown", "keyUp"].flatMap((type) => keys.map((value) => ({ type, value })));
    return this.#send("/actions", { actions: [{ type: "key", id: "keyboard", actions }] });
  }

  /** Puts a "mouse", a "pen" or "touch" fingers down, and moves each through its path of `{ x, y }` in the window. */
  drag(pointerType, ...paths) {
    const actions = paths.map((path, finger) => {
      const [first, ...rest] = path.map(({ x, y }) => ({ type: "pointerMove", x, y, duration: 0 }));
      const steps = [first, { type: "pointerDown", button: 0 }, ...rest, { type: "pointerUp", button: 0 }];
      return { type: "pointer", id: `${pointerType}-${finger}`, parameters: { pointerType }, actions: steps };
    });
    return this.#send("/actions", { actions });
  }

  /** Drags a file in from outside, and unless told otherwise lets go of it. */
  async drop(path, events = ["dragEnter", "dragOver", "dragOver", "drop"]) {
    const data = { items: [], files: [path], dragOperationsMask: 1 };
    for (const type of events) await this.devtools("Input.dispatchDragEvent", { type, x: 200, y: 200, data });
  }

  devtools(cmd, params = {}) {
    return this.#send("/goog/cdp/execute", { cmd, params });
  }

  /** What the console has shown since this was last asked. */
  async errors() {
    return (await this.#send("/se/log", { type: "browser" })).map((entry) => entry.message);
  }

  async #find(selector) {
    return `/element/${(await this.#send("/element", { using: "css selector", value: selector }))[ELEMENT_KEY]}`;
  }

  async #send(path, body) {
    const response = await fetch(this.#url + path, { method: "POST", body: JSON.stringify(body) });
    const { value } = await response.json();
    if (!response.ok) throw new Error(value.message);
    return value;
  }
}
