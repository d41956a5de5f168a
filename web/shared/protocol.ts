// The messages between the module and its worker.

import type * as Api from "sfumato";

export interface Settings {
  readonly site: string;
  readonly maxMemory: number | undefined;
  readonly plain: boolean;
}

/** Each LoRA has a path, which no other file ever has: in the worker, a `File` cannot be told from its copies. */
export interface Request extends Omit<Api.Request, "loras"> {
  readonly loras: readonly (Api.Lora & { readonly path: string })[];
}

export interface Calls {
  device: { argument: null; result: Api.Device };
  models: { argument: null; result: Api.HostedModel[] };
  load: { argument: Api.ModelSource; result: { handle: number; info: Api.ModelInfo } };
  inspect: { argument: File; result: Api.FileInfo };
  remove: { argument: string; result: undefined };
  generate: { argument: { handle: number; request: Request; previews: boolean }; result: Api.Picture };
  tune: { argument: { handle: number; request: Request; seconds: number }; result: Api.Tuning };
  tuningRecords: { argument: null; result: string };
  forgetTuning: { argument: null; result: undefined };
}

export type Call = {
  [Name in keyof Calls]: { type: Name; id: number; argument: Calls[Name]["argument"] };
}[keyof Calls];

export type ToWorker = { type: "start"; settings: Settings } | { type: "abort"; id: number } | Call;

export type Reply =
  | { type: "progress"; progress: Api.Progress }
  | { type: "message"; message: Api.Message }
  | { type: "preview"; preview: ImageBitmap }
  | { type: "result"; result: unknown }
  | { type: "failure"; kind: Api.FailureKind; text: string };

export type FromWorker = Reply & { id: number };
