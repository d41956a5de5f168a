// worker.js: takes the module's calls, and answers them from a Session.

import { internalError, reasonOf, SfumatoError } from "../shared/errors.js";
import type { Call, Calls, Reply, ToWorker } from "../shared/protocol.js";
import { Job } from "./job.js";
import { Session } from "./session.js";

let session: Session;
let lastInLine: Promise<unknown> = Promise.resolve();
const controllers = new Map<number, AbortController>();

function inTurn<Result>(job: Job, work: () => Promise<Result>): Promise<Result> {
  const result = lastInLine.then(() => {
    job.signal.throwIfAborted();
    return work();
  });
  lastInLine = result.catch(() => {});
  return result;
}

function perform(call: Call, job: Job): Promise<Calls[keyof Calls]["result"]> {
  switch (call.type) {
    case "models":
      return session.site.models();
    case "device":
      return inTurn(job, () => session.device(job));
    case "load":
      return inTurn(job, () => session.load(call.argument, job));
    case "inspect":
      return inTurn(job, () => session.inspect(call.argument, job));
    case "remove":
      return inTurn(job, () => session.remove(call.argument));
    case "generate":
      return inTurn(job, () => session.generate(call.argument, job));
    case "tune":
      return inTurn(job, () => session.tune(call.argument, job));
    case "tuningRecords":
      return inTurn(job, () => session.records.read());
    case "forgetTuning":
      return inTurn(job, () => session.forgetTuning());
  }
}

async function answer(call: Call): Promise<void> {
  const send = (reply: Reply, transfer: Transferable[] = []) => postMessage({ ...reply, id: call.id }, transfer);
  const controller = new AbortController();
  controllers.set(call.id, controller);
  try {
    send({ type: "result", result: await perform(call, new Job(controller.signal, send)) });
  } catch (error) {
    const { kind, message } = error instanceof SfumatoError ? error : internalError(reasonOf(error));
    if (!controller.signal.aborted) send({ type: "failure", kind, text: message });
  } finally {
    controllers.delete(call.id);
  }
}

self.onmessage = ({ data }: MessageEvent<ToWorker>) => {
  if (data.type === "start") session = new Session(data.settings);
  else if (data.type === "abort") controllers.get(data.id)?.abort();
  else void answer(data);
};
