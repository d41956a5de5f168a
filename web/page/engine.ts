// What the page needs of whatever draws for it. The module's Engine is one, and a server's client is another.

import type * as Api from "sfumato";

/** What every page's form gives. A host adds its own kind of LoRA, and whatever else it can draw from. */
export type Settings = Omit<Api.Request, "loras">;

export interface Engine<Loaded> {
  device(options?: CallOptions): Promise<Api.Device>;
  models(): Promise<readonly OfferedModel[]>;
  load(source: Api.ModelSource, options?: CallOptions): Promise<Loaded>;
}

export interface Model<Request> extends Api.ModelInfo {
  generate(request: Request, options?: GenerateOptions): Promise<Api.Picture>;
}

export type OfferedModel = Api.HostedModel | ServedModel;

export interface ServedModel {
  readonly name: string;
  /** Empty until it has been loaded. */
  readonly family: string;
  readonly isDefault: boolean;
}

export interface Progress extends Omit<Api.Progress, "phase" | "tuning"> {
  /** A server's queue is full in "busy", and it has stopped answering in "silent". */
  readonly phase: Api.Phase | "busy" | "queue" | "silent" | "encode" | "upscale";
  /** Words for beside the bar. */
  readonly detail?: string;
}

export interface CallOptions extends Omit<Api.CallOptions, "onProgress"> {
  readonly onProgress?: (progress: Progress) => void;
}

export type GenerateOptions = CallOptions & Pick<Api.GenerateOptions, "onPreview">;

/** A failure that has its own title for the notice. */
export class Failure extends Error {
  constructor(
    readonly title: string,
    message: string,
  ) {
    super(message);
  }
}

export function isAbort(error: unknown): boolean {
  return error instanceof DOMException && error.name === "AbortError";
}
