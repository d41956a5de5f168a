import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BUILD, SURROUNDINGS } from "./product.mjs";

/** `sfumato serve`, on a port of its own. */
export class Server {
  url = "";
  #process;

  constructor(key, ...words) {
    this.key = key;
    this.words = ["serve", "--api-key", key, ...words.map(String)];
  }

  /** Again on the same port, if it has had one. */
  async start() {
    const port = this.url ? new URL(this.url).port : "0";
    const options = { ...SURROUNDINGS, stdio: ["ignore", "ignore", "pipe"] };
    this.#process = spawn(join(BUILD, "bin/sfumato"), [...this.words, "--port", port], options);
    this.url = await new Promise((resolve, reject) => {
      let output = "";
      this.#process.on("error", reject).on("exit", () => reject(new Error(`sfumato serve ended: ${output}`)));
      this.#process.stderr.on("data", (text) => {
        output += text;
        const found = /http:\/\/127\.0\.0\.1:\d+(?=\D)/.exec(output);
        if (found) resolve(`${found[0]}/`);
      });
    });
    return this;
  }

  async stop() {
    if (this.#process.kill("SIGKILL")) await once(this.#process, "exit");
  }

  /** As another client, it sends a request and waits until the server has taken it. Abort the result to hang up. */
  async occupy(id, fields) {
    const line = new AbortController();
    const body = JSON.stringify({ ...fields, force_task_id: id });
    const answered = this.#fetch("sdapi/v1/txt2img", { method: "POST", body, signal: line.signal });
    const refusal = answered.then(async (answer) => new Error(await answer.text()), String);
    for (let status = {}; !status.active && !status.queued; status = await this.progress(id)) {
      const ended = await Promise.race([refusal, sleep(50)]);
      if (ended) throw ended;
    }
    return line;
  }

  async progress(id) {
    return (await this.#fetch(`sdapi/v1/progress?skip_current_image=true&id_task=${id}`)).json();
  }

  #fetch(route, options = {}) {
    const headers = {
      Authorization: `Bearer ${Buffer.from(this.key).toString("latin1")}`,
      "Content-Type": "application/json",
    };
    return fetch(this.url + route, { ...options, headers });
  }
}
