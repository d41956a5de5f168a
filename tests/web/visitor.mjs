import { writeFileSync } from "node:fs";
import { join } from "node:path";

const SCREENS = {
  desktop: { width: 1280, height: 800, deviceScaleFactor: 1, mobile: false },
  phone: { width: 390, height: 844, deviceScaleFactor: 1, mobile: true },
};

/** Someone at the page. */
export class Visitor {
  constructor(browser) {
    this.browser = browser;
  }

  async arrive(url) {
    await this.browser.visit(url);
    await this.browser.until(() => document.querySelector("#device").dataset.state !== "waiting");
    await this.outcome();
  }

  /** Whatever the request leaves out is cleared. */
  fill(request) {
    return this.browser.run((given) => {
      for (const field of document.querySelectorAll("#prompt, #negativePrompt, .settings :is(input, select)")) {
        field.value = given[field.id] ?? "";
      }
    }, request);
  }

  async choose(model) {
    await this.select("#model", model);
    await this.outcome();
  }

  async select(list, text) {
    const index = (await this.options(list)).indexOf(text);
    if (index < 0) throw new Error(`${list} does not offer ${text}`);
    await this.browser.click(`${list} option:nth-child(${index + 1})`);
  }

  options(list) {
    return this.browser.run((css) => [...document.querySelector(css)].map(({ text }) => text), list);
  }

  async draw(request) {
    await this.fill(request);
    await this.browser.click("#generate");
    return this.outcome();
  }

  /** Waits for the page to finish what it is doing, and gives its notice, if any. */
  async outcome() {
    await this.browser.until(() => !document.querySelector("#generate").hasAttribute("data-busy"));
    return this.browser.text("#notice-text");
  }

  /** Waits for the words beside the progress bar to match, and fails if the work ends first. */
  async sees(pattern) {
    const ended = await this.browser.until((source) => {
      if (new RegExp(source).test(document.querySelector("#rate").innerText)) return "seen";
      return (
        !document.querySelector("#generate").hasAttribute("data-busy") && document.querySelector("#log").textContent
      );
    }, pattern.source);
    if (ended !== "seen") throw new Error(`never saw ${pattern}: ${ended}`);
  }

  /** Of the last preview, which must be 16 pixels square: each one's red, green and blue, by row and column. */
  preview() {
    return this.browser.run(() => {
      const context = new OffscreenCanvas(16, 16).getContext("2d");
      context.drawImage(document.querySelector("#preview"), 0, 0);
      const line = (make) => Array.from({ length: 16 }, (_, at) => make(at));
      return line((y) => line((x) => [...context.getImageData(x, y, 1, 1).data.slice(0, 3)]));
    });
  }

  log() {
    return this.browser.run(() => [...document.querySelectorAll("#log p")].map((line) => line.textContent).join("\n"));
  }

  pictures() {
    return this.browser.run(() => document.querySelector("#gallery").children.length);
  }

  /** The file behind the download link, in base 64. */
  picture() {
    return this.browser.run(async () => {
      const file = await (await fetch(document.querySelector("#download").href)).arrayBuffer();
      return new Uint8Array(file).toBase64();
    });
  }

  /** The tuning records behind the export link. */
  exported() {
    return this.browser.run(async () => (await fetch(document.querySelector("#export").href)).text());
  }

  /** If SFUMATO_SCREENSHOTS names a folder, saves the page there on each screen, in light and dark. */
  async photograph(state) {
    const folder = process.env.SFUMATO_SCREENSHOTS;
    if (!folder) return;
    for (const [screen, metrics] of Object.entries(SCREENS)) {
      await this.browser.devtools("Emulation.setDeviceMetricsOverride", metrics);
      for (const value of ["dark", "light"]) {
        await this.browser.devtools("Emulation.setEmulatedMedia", {
          features: [{ name: "prefers-color-scheme", value }],
        });
        const { data } = await this.browser.devtools("Page.captureScreenshot", {
          captureBeyondViewport: metrics.mobile,
        });
        writeFileSync(join(folder, `${state}-${screen}-${value}.png`), data, "base64");
      }
    }
    await this.browser.devtools("Emulation.clearDeviceMetricsOverride");
  }
}
