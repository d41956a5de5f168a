// page.js for `sfumato serve`: the page on the server's engine, with its LoRAs, image to image and masks.

import { element } from "../page/dom.js";
import type { Model } from "../page/engine.js";
import { LoraList } from "../page/loras.js";
import { clearNotice } from "../page/messages.js";
import { Studio } from "../page/studio.js";
import { Client } from "./client.js";
import { ServerEngine } from "./engine.js";
import { KeyDialog } from "./key.js";
import { PhotoField } from "./photo.js";
import type { Request } from "./request.js";

const loraChoice = element("lora-choice", HTMLSelectElement);

const engine = new ServerEngine(new Client(new KeyDialog()));
const loras = new LoraList<string>(loraChoice);
const photo = new PhotoField((file, signal) => engine.readPhoto(file, signal));
const studio: Studio<Request, Model<Request>> = new Studio(engine, {
  read: (settings) => {
    // Whoever has chosen one expects it in the picture, with or without the button.
    addChosenLora();
    return { ...settings, loras: loras.read(), redrawing: photo.read() };
  },
  show: (request) => {
    loras.show(request.loras);
    photo.show(request.redrawing);
  },
  noDevice: "Not connected",
  noModel: "Connect",
  askForModel: () => {
    clearNotice();
    void studio.start();
  },
  // The work has already said whatever is wrong with the server.
  afterWork: () => Promise.allSettled([studio.findDevice({}), listLoras()]),
});

async function listLoras(): Promise<void> {
  const names = await engine.loras();
  const [invitation, ...old] = loraChoice.options;
  // Replacing them would close the list on someone who is reading it.
  if (names.join("\n") === old.map(({ value }) => value).join("\n")) return;
  loraChoice.replaceChildren(invitation as Node, ...names.map((name) => new Option(name, name)));
  element("lora-chooser", HTMLElement).hidden = names.length === 0;
}

function addChosenLora(): void {
  if (loraChoice.value) loras.add({ source: loraChoice.value });
  loraChoice.value = "";
}

element("lora-add", HTMLButtonElement).addEventListener("click", () => {
  addChosenLora();
  loraChoice.focus();
});
element("continue", HTMLButtonElement).addEventListener("click", () => photo.open(studio.easel.file));
void studio.start();
