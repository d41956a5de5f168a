// offline.js, the page's service worker. It keeps the page's own files, for a visit with no network. The models are
// not its business.

declare const self: ServiceWorkerGlobalScope;

const FILES = ["index.html", "page.css", "page.js", "sfumato.js", "worker.js", "core.wasm", "sfumato-site.json"];
const { scope } = self.registration;
const CACHE = `sfumato-page-1 ${scope}`;

/** The network comes first, so that a visitor gets a rebuilt site at once, and all of one build. */
async function fetchAndKeep(file: string): Promise<Response> {
  const url = scope + file;
  let response = await fetch(url, { cache: "no-cache" }).catch(() => Response.error());
  if (response.ok) {
    // Some hosts redirect index.html to its folder, and a page may not be answered with a redirected response.
    response = new Response(response.body, response);
    const copy = response.clone();
    // Storage that is full must not stop the page.
    await caches
      .open(CACHE)
      .then((cache) => cache.put(url, copy))
      .catch(() => {});
    return response;
  }
  const isUnreachable = response.type === "error" || response.status >= 500;
  return (isUnreachable && (await caches.match(url, { cacheName: CACHE }))) || response;
}

self.addEventListener("install", (event) => {
  event.waitUntil(Promise.all(FILES.map(fetchAndKeep)).then(() => self.skipWaiting()));
});

self.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const url = (origin + pathname).replace(/\/$/, "/index.html");
  const file = FILES.find((each) => scope + each === url);
  if (file !== undefined && event.request.method === "GET") event.respondWith(fetchAndKeep(file));
});

export {};
