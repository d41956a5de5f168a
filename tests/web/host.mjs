import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";

/** Not .wasm, which many hosts do not know. */
const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript" };
const PREFIX = "/some/folder/";

/** The plainest of file hosts, on loopback, with a site in a subfolder. */
export class Host {
  /** Each as `{ path, range }`. */
  requests = [];
  /** Given `{ path, bytes, response }`, it may answer in the host's place and return true. */
  interfere = () => false;
  /** Runs first in each worker, to stand in for a GPU that misbehaves or to watch one. */
  workerPrelude = "";
  /** Files that the folder lacks, by path. */
  extras = {};
  #server = createServer((request, response) => this.#answer(request, response));
  #port = 0;

  constructor(folder) {
    this.folder = folder;
  }

  get url() {
    return `http://127.0.0.1:${this.#port}${PREFIX}`;
  }

  /** Again on the same port, if it has had one. */
  async start() {
    await once(this.#server.listen(this.#port, "127.0.0.1"), "listening");
    this.#port = this.#server.address().port;
    return this;
  }

  stop() {
    this.#server.close().closeAllConnections();
  }

  async #answer(request, response) {
    const path = new URL(request.url, this.url).pathname.slice(PREFIX.length) || "index.html";
    const { range } = request.headers;
    this.requests.push({ path, range });
    let bytes = this.extras[path] ?? (await readFile(join(this.folder, path)).catch(() => undefined));
    if (bytes === undefined) return response.writeHead(404).end();
    if (path === "worker.js") bytes = `${this.workerPrelude};${bytes}`;
    if (this.interfere({ path, bytes, response })) return;

    response.setHeader("Content-Type", TYPES[extname(path)] ?? "application/octet-stream");
    if (!range) return response.end(bytes);
    const first = Number(/^bytes=(\d+)-$/.exec(range)[1]);
    response.writeHead(206, { "Content-Range": `bytes ${first}-${bytes.length - 1}/${bytes.length}` });
    response.end(bytes.subarray(first));
  }
}
