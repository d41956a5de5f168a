import type { FailureKind } from "sfumato";

export class SfumatoError extends Error {
  override readonly name = "SfumatoError";

  constructor(
    readonly kind: FailureKind,
    message: string,
  ) {
    super(message);
  }
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function internalError(cause: string): SfumatoError {
  return new SfumatoError("internal", `Sfumato went wrong (${cause}). Please report this, with the log.`);
}
