import type { HostedModel } from "sfumato";
import { SfumatoError } from "../shared/errors.js";
import { Download, type HostedFile } from "./download.js";
import type { Job } from "./job.js";
import { Storage } from "./storage.js";

// src/api/site.cpp writes this file, and docs/browser.md defines it.
const MANIFEST = "sfumato-site.json";
const FORMAT_VERSION = 1;
const PARALLEL_DOWNLOADS = 4;

interface Entry {
  readonly name: string;
  readonly family: string;
  /** Of its package, from the site's. */
  readonly folder: string;
  readonly files: readonly HostedFile[];
}

/** A model as the core opens it. */
export interface Source {
  readonly name: string;
  readonly path: string;
  /** By path. A request adds its LoRAs. */
  readonly files: Map<string, Blob>;
}

function bytesOf(files: readonly HostedFile[]): number {
  return files.reduce((sum, file) => sum + file.bytes, 0);
}

function isEntry(entry: Partial<Entry> | null): boolean {
  const isFile = (file: Partial<HostedFile> | null) =>
    typeof file?.path === "string" && Number.isSafeInteger(file.bytes) && /^[0-9a-f]{64}$/.test(file.sha256 ?? "");
  const names = [entry?.name, entry?.family, entry?.folder];
  return names.every((name) => typeof name === "string") && Array.isArray(entry?.files) && !!entry?.files.every(isFile);
}

/** The models that a folder on the web offers, and the browser's copies of them. */
export class Site {
  readonly #storage: Storage;
  #entries: readonly Entry[] | undefined;

  constructor(private readonly url: string) {
    this.#storage = new Storage(url, "models");
  }

  async models(): Promise<HostedModel[]> {
    const [entries, stored] = await Promise.all([this.#read(), this.#storage.keys()]);
    return entries.map(({ name, family, files }) => {
      const storedBytes = bytesOf(files.filter((file) => stored.has(file.sha256)));
      return { name, family, bytes: bytesOf(files), storedBytes };
    });
  }

  /** Downloads whatever of it is not stored. */
  async fetch(name: string, job: Job): Promise<Source> {
    const entry = await this.#find(name);
    await this.#dropUnlisted();
    const stored = await Promise.all(entry.files.map((file) => this.#storage.get(file.sha256)));
    const missing = entry.files.filter((file, index) => stored[index]?.size !== file.bytes);
    if (missing.length > 0) await this.#download(missing, bytesOf(entry.files), job);

    const files = new Map<string, Blob>();
    for (const file of entry.files) {
      const blob = await this.#storage.get(file.sha256);
      if (!blob) throw new SfumatoError("storage", "The browser dropped part of the model. Free some disk space.");
      files.set(`site/${file.path}`, blob);
    }
    return { name, path: `site/${entry.folder}`.replace(/\/$/, ""), files };
  }

  /** But for the files that it shares with a model that is wholly stored. */
  async remove(name: string): Promise<void> {
    const [entry, stored] = await Promise.all([this.#find(name), this.#storage.keys()]);
    const whole = (await this.#read()).filter((other) => other.files.every((file) => stored.has(file.sha256)));
    const kept = new Set(whole.flatMap((other) => (other === entry ? [] : other.files.map((file) => file.sha256))));
    await this.#storage.delete(entry.files.map((file) => file.sha256).filter((key) => !kept.has(key)));
  }

  /** The site was rebuilt without them, so no page could use them or remove them. */
  async #dropUnlisted(): Promise<void> {
    const listed = new Set((await this.#read()).flatMap((entry) => entry.files.map((file) => file.sha256)));
    await this.#storage.delete([...(await this.#storage.keys())].filter((key) => !listed.has(key)));
  }

  async #download(files: readonly HostedFile[], totalBytes: number, job: Job): Promise<void> {
    const waiting = [...files];
    let bytes = totalBytes - bytesOf(files);
    const count = (change: number) => {
      bytes += change;
      job.progress({ phase: "download", fraction: bytes / totalBytes, bytes, totalBytes });
    };
    const fetchSome = async () => {
      try {
        for (let file = waiting.shift(); file; file = waiting.shift()) {
          const { path, sha256 } = file;
          // The query keeps a proxy from answering with an earlier build's file.
          const url = new URL(`${path}?${sha256.slice(0, 16)}`, this.url);
          const onRetry = (problem: string) => job.say("note", `Fetching ${path} again, since ${problem}.`);
          await this.#storage.put(sha256, await new Download(file, url, job.signal, count).run(onRetry));
        }
      } finally {
        // After a failure, only those that are under way are finished.
        waiting.length = 0;
      }
    };
    count(0);
    const lanes = Array.from({ length: PARALLEL_DOWNLOADS }, fetchSome);
    await Promise.allSettled(lanes);
    await Promise.all(lanes).catch((error) => {
      // The site may have been rebuilt.
      this.#entries = undefined;
      throw error;
    });
  }

  async #find(name: string): Promise<Entry> {
    const entries = await this.#read();
    const entry = entries.find((each) => each.name === name);
    if (entry) return entry;
    const names = entries.map((each) => each.name).join(", ") || "none";
    throw new SfumatoError("input", `This site has no model called "${name}". It has: ${names}.`);
  }

  async #read(): Promise<readonly Entry[]> {
    if (this.#entries) return this.#entries;
    const refuse = (cause: string) => new SfumatoError("network", `The list of models (${MANIFEST}) ${cause}.`);
    const response = await fetch(new URL(MANIFEST, this.url), { cache: "no-cache" }).catch(() => undefined);
    if (response?.status === 404) return [];
    if (!response?.ok) throw refuse("could not be downloaded. Check the connection, and try again");
    const manifest = await response.json().catch(() => undefined);
    if (manifest?.version > FORMAT_VERSION) throw refuse("is from a later Sfumato than this page. Reload the page");
    if (!Array.isArray(manifest?.models) || !manifest.models.every(isEntry)) {
      throw refuse("is damaged. The site's owner must build it again");
    }
    this.#entries ??= manifest.models as Entry[];
    return this.#entries;
  }
}
