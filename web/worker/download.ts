import { SfumatoError } from "../shared/errors.js";

export interface HostedFile {
  /** From the site's folder. */
  readonly path: string;
  readonly bytes: number;
  readonly sha256: string;
}

/** Of those that bring nothing new. */
const MOST_ATTEMPTS = 4;
const FIRST_PAUSE_MILLISECONDS = 500;
const MOST_SILENT_MILLISECONDS = 30_000;

export async function sha256(bytes: BufferSource): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** One file's way here: over as many requests as it takes, each going on from where the last one broke off. */
export class Download {
  readonly #bytes: Uint8Array;
  #received = 0;

  /** `onBytes` is told of each change in how much has arrived. */
  constructor(
    private readonly file: HostedFile,
    private readonly url: URL,
    private readonly signal: AbortSignal,
    private readonly onBytes: (change: number) => void,
  ) {
    this.#bytes = new Uint8Array(file.bytes);
  }

  async run(onRetry: (problem: string) => void): Promise<Uint8Array> {
    for (let failures = 0, furthest = 0; ; ) {
      const problem = await this.#attempt();
      this.signal.throwIfAborted();
      if (problem === undefined) return this.#bytes;
      if (this.#received > furthest) furthest = this.#received;
      else if (++failures === MOST_ATTEMPTS) {
        throw new SfumatoError(
          "network",
          `${this.file.path} could not be downloaded: ${problem}. Try again later; what has arrived is kept.`,
        );
      }
      onRetry(problem);
      await new Promise((resolve) => setTimeout(resolve, FIRST_PAUSE_MILLISECONDS * 2 ** Math.max(failures - 1, 0)));
    }
  }

  /** Says what went wrong, if anything. */
  async #attempt(): Promise<string | undefined> {
    const request = new AbortController();
    const stop = () => request.abort();
    let silence = setTimeout(stop, MOST_SILENT_MILLISECONDS);
    this.signal.addEventListener("abort", stop);
    try {
      this.signal.throwIfAborted();
      const headers: HeadersInit = this.#received > 0 ? { Range: `bytes=${this.#received}-` } : {};
      // The HTTP cache would only keep a second copy.
      const response = await fetch(this.url, { headers, cache: "no-store", signal: request.signal });
      if (response.status === 200 || response.status === 416) this.#moveTo(0);
      if (!response.ok || !response.body) return `the server answered with status ${response.status}`;

      const reader = response.body.getReader();
      for (let part = await reader.read(); !part.done; part = await reader.read()) {
        clearTimeout(silence);
        silence = setTimeout(stop, MOST_SILENT_MILLISECONDS);
        if (this.#received + part.value.length > this.file.bytes) return this.#startAgain();
        this.#bytes.set(part.value, this.#received);
        this.#moveTo(this.#received + part.value.length);
      }
    } catch {
      if (this.#received < this.file.bytes) return navigator.onLine ? "the connection failed" : "there is no network";
    } finally {
      clearTimeout(silence);
      this.signal.removeEventListener("abort", stop);
      stop();
    }
    if (this.#received < this.file.bytes) return "it ended early";
    return (await sha256(this.#bytes)) === this.file.sha256 ? undefined : this.#startAgain();
  }

  #startAgain(): string {
    this.#moveTo(0);
    return "it does not match its checksum";
  }

  #moveTo(received: number): void {
    this.onBytes(received - this.#received);
    this.#received = received;
  }
}
