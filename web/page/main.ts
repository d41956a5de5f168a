// page.js. It knows only sfumato.d.ts, so any other Engine could stand behind it.

import { createEngine } from "sfumato";
import { log } from "./messages.js";
import { Studio } from "./studio.js";

new Studio(createEngine);

// Pages that are not secure have none.
navigator.serviceWorker
  ?.register("offline.js")
  .catch(() => log("This browser will not keep the page for offline use."));
