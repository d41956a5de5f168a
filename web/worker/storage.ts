import { reasonOf, SfumatoError } from "../shared/errors.js";

/** It is in the cache's name. Raise it, and go on reading the old caches, if the keys or contents change. */
const FORMAT_VERSION = 1;

/** What one site keeps in the browser: a cache for each kind of thing. An entry appears whole or not at all. */
export class Storage {
  constructor(
    private readonly site: string,
    private readonly kind: "models" | "verdicts" | "tuning",
  ) {}

  /** None if the browser keeps nothing for this page. */
  async keys(): Promise<Set<string>> {
    const requests = await this.#use((cache) => cache.keys()).catch(() => []);
    return new Set(requests.map(({ url }) => url.slice(url.lastIndexOf("/") + 1)));
  }

  /** The browser leaves the bytes on disk until they are read. */
  get(key: string): Promise<Blob | undefined> {
    return this.#use(async (cache) => (await cache.match(this.#url(key)))?.blob());
  }

  put(key: string, bytes: Uint8Array): Promise<void> {
    return this.#use((cache) => cache.put(this.#url(key), new Response(bytes)));
  }

  async delete(keys: readonly string[]): Promise<void> {
    await this.#use((cache) => Promise.all(keys.map((key) => cache.delete(this.#url(key)))));
  }

  #url(key: string): URL {
    return new URL(`.stored/${key}`, this.site);
  }

  async #use<Result>(work: (cache: Cache) => Promise<Result>): Promise<Result> {
    try {
      return await work(await caches.open(`sfumato-${this.kind}-${FORMAT_VERSION} ${this.site}`));
    } catch (error) {
      const isFull = error instanceof Error && error.name === "QuotaExceededError";
      throw new SfumatoError(
        "storage",
        isFull
          ? "The browser has no room left for this model. Remove another, free some disk space, or leave private " +
              "browsing. A .safetensors file of your own needs no room."
          : `The browser would not store the model (${reasonOf(error)}). Let this site store data, or use a ` +
              ".safetensors file of your own.",
      );
    }
  }
}
