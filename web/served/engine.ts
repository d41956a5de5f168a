import type { Choices, Device, ModelSource, Picture } from "sfumato";
import type { CallOptions, Engine, GenerateOptions, Model, ServedModel } from "../page/engine.js";
import { base64Length, fromBase64, toBase64 } from "./base64.js";
import type { Client } from "./client.js";
import { runJob } from "./job.js";
import { type Photo, type Request, toFields } from "./request.js";
import { forVisitors } from "./wording.js";

// What the page reads of the server's answers. Its OpenAPI document has the rest.

interface Info extends Choices {
  readonly model: string;
  /** Empty until a model has been opened. */
  readonly device: string;
  readonly limits: { readonly body_bytes: number };
}

interface ModelFacts {
  readonly family: string;
  readonly defaults: Record<"width" | "height" | "steps" | "cfg_scale", number> & { sampler_name: string };
}

interface Drawn {
  readonly images: readonly [string];
  /** JSON, inside the JSON. */
  readonly info: string;
  readonly notes: readonly string[];
  readonly warnings: readonly string[];
}

/** Draws through `sfumato serve`. Each request names its model, so visitors do not switch it under each other. */
export class ServerEngine implements Engine<Model<Request>> {
  readonly #families = new Map<string, string>();

  constructor(private readonly client: Client) {}

  async device({ signal }: CallOptions = {}): Promise<Device> {
    const { device, samplers, schedules } = await this.#info(signal);
    return { name: device || "this server", features: [], software: false, samplers, schedules };
  }

  async models(): Promise<readonly ServedModel[]> {
    const [{ model }, listed] = await Promise.all([
      this.#info(undefined),
      this.client.get<{ title: string }[]>("sdapi/v1/sd-models"),
    ]);
    return listed.map(({ title }) => ({
      name: title,
      family: this.#families.get(title) ?? "",
      isDefault: title === model,
    }));
  }

  async loras(): Promise<string[]> {
    return (await this.client.get<{ name: string }[]>("sdapi/v1/loras")).map(({ name }) => name);
  }

  /** The server reads only its header for this, and loads it for the first picture. */
  async load(source: ModelSource, { signal }: CallOptions = {}): Promise<Model<Request>> {
    const name = String(source);
    const { family, defaults } = await this.client.get<ModelFacts>("sfumato/v1/model", { name }, signal);
    const { width, height, steps, cfg_scale: guidance, sampler_name: sampler } = defaults;
    this.#families.set(name, family);
    return {
      name,
      family,
      defaults: { width, height, steps, guidance, sampler },
      generate: (request, options = {}) => this.#generate(name, request, options),
    };
  }

  /** Browsers differ in which files they turn by EXIF, and a mask must fit what the server sees. So it is asked. */
  async readPhoto(file: File, signal: AbortSignal): Promise<Photo> {
    this.client.checkFits(base64Length(file.size));
    const encoded = await toBase64(file);
    type Read = { width: number; height: number; image: string };
    const { width, height, image } = await this.client.post<Read>("sfumato/v1/picture", { image: encoded }, signal);
    return { name: file.name, encoded, width, height, view: fromBase64(image, "image/jpeg") };
  }

  async #info(signal: AbortSignal | undefined): Promise<Info> {
    const info = await this.client.get<Info>("sfumato/v1/info", {}, signal);
    this.client.mostBodyBytes = info.limits.body_bytes;
    return info;
  }

  async #generate(model: string, request: Request, options: GenerateOptions): Promise<Picture> {
    const route = request.redrawing ? "sdapi/v1/img2img" : "sdapi/v1/txt2img";
    const drawn = await runJob<Drawn>(this.client, route, await toFields(request, model), options);
    for (const note of drawn.notes) options.onMessage?.({ kind: "note", text: forVisitors(note) });
    for (const warning of drawn.warnings) options.onMessage?.({ kind: "warning", text: forVisitors(warning) });
    const { seed, infotexts }: { seed: number; infotexts: [string] } = JSON.parse(drawn.info);
    const png = fromBase64(drawn.images[0], "image/png");
    // With a mask it has the photo's size, and not the one at which the model drew.
    const header = new DataView(await png.slice(16, 24).arrayBuffer());
    const [width, height] = [header.getUint32(0), header.getUint32(4)];
    return { png, width, height, seed, parameters: infotexts[0], statistics: {} };
  }
}
