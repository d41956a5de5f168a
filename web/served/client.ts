import { Failure } from "../page/engine.js";
import { formatBytes } from "../shared/bytes.js";
import { forVisitors } from "./wording.js";

export const STATUS = { noKey: 401, busy: 429, interrupted: 499, unavailable: 503 };

/** An answer other than success. */
export class Refusal extends Failure {
  readonly status: number;
  readonly retryAfterSeconds: number;

  constructor({ status, headers }: Response, detail: unknown) {
    // A proxy's answer is not in the server's form.
    const text = typeof detail === "string" ? forVisitors(detail) : `It answered with status ${status}. Try again.`;
    super(titleFor(status), text);
    this.status = status;
    this.retryAfterSeconds = Math.max(Number(headers.get("Retry-After")) || 0, 1);
  }
}

function titleFor(status: number): string {
  if (status === STATUS.interrupted) return "The drawing was interrupted";
  if (status === STATUS.busy || status === STATUS.unavailable) return "The server cannot take that now";
  return status < 500 ? "That cannot be used" : "The server failed";
}

export interface Keyring {
  /** Empty if none is known. */
  readonly key: string;
  /** Has the visitor give another, and rejects if they will not. */
  replace(refused: string): Promise<void>;
}

/** JSON to and from the server that the page came from. It rejects with a `Failure`, unless it is aborted. */
export class Client {
  /** The server hangs up on a longer body, and a browser would show that only as a lost connection. */
  mostBodyBytes = Number.POSITIVE_INFINITY;

  constructor(private readonly keyring: Keyring) {}

  get<Answer>(route: string, query: Record<string, string> = {}, signal?: AbortSignal): Promise<Answer> {
    const search = new URLSearchParams(query).toString();
    return this.#call(search ? `${route}?${search}` : route, null, signal);
  }

  async post<Answer>(route: string, fields: object, signal?: AbortSignal): Promise<Answer> {
    const body = new Blob([JSON.stringify(fields)], { type: "application/json" });
    this.checkFits(body.size);
    return this.#call(route, body, signal);
  }

  checkFits(bodyBytes: number): void {
    if (bodyBytes <= this.mostBodyBytes) return;
    const sizes = `That takes ${formatBytes(bodyBytes)} to send, and the limit is ${formatBytes(this.mostBodyBytes)}`;
    throw new Failure("That is too large for this server", `${sizes}. Use a smaller picture, or save it as JPEG.`);
  }

  async #call<Answer>(url: string, body: Blob | null, signal: AbortSignal | undefined): Promise<Answer> {
    for (;;) {
      const { key } = this.keyring;
      const { response, answer } = await exchange(url, body, key, signal);
      if (response.ok && answer !== undefined) return answer as Answer;
      if (response.status !== STATUS.noKey) throw new Refusal(response, (answer as { detail?: unknown })?.detail);
      await this.keyring.replace(key);
    }
  }
}

/** The answer is undefined unless it is JSON. */
async function exchange(url: string, body: Blob | null, key: string, signal: AbortSignal | undefined) {
  // A header is a string of bytes.
  const headers = key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
  try {
    const method = body ? "POST" : "GET";
    const response = await fetch(url, { method, headers, body, cache: "no-store", signal: signal ?? null });
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    return { response, answer: isJson ? ((await response.json()) as unknown) : undefined };
  } catch {
    signal?.throwIfAborted();
    throw new Failure("The server cannot be reached", "Check that sfumato serve is still running, and try again.");
  }
}
