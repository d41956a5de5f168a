// One request's time on the server: waiting for room, waiting in the queue, and being drawn.

import type { GenerateOptions, Progress } from "../page/engine.js";
import { fromBase64 } from "./base64.js";
import { type Client, Refusal, STATUS } from "./client.js";

const POLL_MILLISECONDS = 200;
const SILENCE_MILLISECONDS = 5000;

interface Status {
  readonly active: boolean;
  readonly queued: boolean;
  readonly queue_position: number | null;
  readonly phase: Progress["phase"] | null;
  readonly phase_fraction: number;
  readonly state: { readonly sampling_step: number; readonly sampling_steps: number };
  readonly current_image: string | null;
}

function sleep(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    setTimeout(() => resolve(signal?.removeEventListener("abort", abort)), milliseconds);
  });
}

/** `randomUUID` is only for secure pages, which a server on the local network is not. */
function newId(): string {
  return `page-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
}

function progressOf({ queued, queue_position, phase, phase_fraction, state }: Status): Progress | undefined {
  if (queued) return { phase: "queue", fraction: 0, detail: queue_position ? `${queue_position} ahead` : "Next" };
  if (phase !== "sample") return phase ? { phase, fraction: phase_fraction } : undefined;
  return { phase, fraction: phase_fraction, step: state.sampling_step, steps: state.sampling_steps };
}

/** Reports on the job until `ended`. Its own request is what fails if the server is gone. */
async function follow(client: Client, id: string, { onProgress, onPreview }: GenerateOptions, ended: AbortSignal) {
  const ask = (withImage: boolean) =>
    client.get<Status>("sdapi/v1/progress", { id_task: id, skip_current_image: String(!withImage) }, ended);
  let previewedStep = 0;
  const report = async () => {
    const status = await ask(false);
    const progress = status.active || status.queued ? progressOf(status) : undefined;
    if (progress) onProgress?.(progress);
    if (!onPreview || !progress?.step || progress.step === previewedStep) return;
    previewedStep = progress.step;
    const image = (await ask(true)).current_image;
    const preview = image && (await createImageBitmap(fromBase64(image, "image/png")));
    if (preview && !ended.aborted) onPreview(preview);
  };

  const fallSilent = () => !ended.aborted && onProgress?.({ phase: "silent", fraction: 0 });
  while (!ended.aborted) {
    const silence = setTimeout(fallSilent, SILENCE_MILLISECONDS);
    await sleep(POLL_MILLISECONDS, ended).then(report).catch(fallSilent);
    clearTimeout(silence);
  }
}

async function submit<Answer>(client: Client, route: string, fields: object, options: GenerateOptions) {
  const id = newId();
  const ended = new AbortController();
  void follow(client, id, options, ended.signal);
  try {
    return await client.post<Answer>(route, { ...fields, force_task_id: id }, options.signal);
  } finally {
    ended.abort();
    // Hanging up cancels it too, unless a proxy holds the line.
    if (options.signal?.aborted) client.post(`sdapi/v1/interrupt?id_task=${id}`, {}).catch(() => {});
  }
}

/** While the queue is full, it tries again as often as the server says. */
export async function runJob<Answer>(
  client: Client,
  route: string,
  fields: object,
  options: GenerateOptions,
): Promise<Answer> {
  for (;;) {
    try {
      return await submit<Answer>(client, route, fields, options);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === STATUS.busy)) throw error;
      for (let left = Math.ceil(error.retryAfterSeconds); left > 0; --left) {
        options.onProgress?.({ phase: "busy", fraction: 0, detail: `Trying again in ${left} s` });
        await sleep(1000, options.signal);
      }
    }
  }
}
