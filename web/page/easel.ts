import type { Picture } from "sfumato";
import { create, element } from "./dom.js";
import type { Settings } from "./engine.js";

interface Entry<Request> {
  readonly picture: Picture;
  readonly request: Request;
  readonly facts: string;
  readonly url: string;
  readonly thumbnail: HTMLButtonElement;
}

function fileNameOf({ seed }: Picture): string {
  return `sfumato-${seed}.png`;
}

/** The picture on show, and the gallery of this visit's others. */
export class Easel<Request extends Settings> {
  readonly #stage = element("stage", HTMLElement);
  readonly #canvas = element("preview", HTMLCanvasElement);
  #shown: Entry<Request> | undefined;
  #isWorking = false;

  constructor(reuse: (request: Request) => void) {
    element("reuse", HTMLButtonElement).addEventListener("click", () => this.#shown && reuse(this.#shown.request));
  }

  /** The picture on show, as it would be downloaded. */
  get file(): File | undefined {
    const picture = this.#shown?.picture;
    return picture && new File([picture.png], fileNameOf(picture), { type: picture.png.type });
  }

  /** While there is work, its progress takes the caption's place. */
  set working(isWorking: boolean) {
    this.#isWorking = isWorking;
    this.#draw();
  }

  /** On a phone it is below the prompt. */
  reveal(): void {
    this.#stage.parentElement?.scrollIntoView({ block: "nearest" });
  }

  readonly preview = (preview: ImageBitmap): void => {
    const { width, height } = preview;
    Object.assign(this.#canvas, { width, height });
    this.#canvas.getContext("bitmaprenderer")?.transferFromImageBitmap(preview);
    this.#stage.style.setProperty("--ratio", String(width / height));
    this.#stage.dataset.shows = "preview";
  };

  add(picture: Picture, request: Request, timings: readonly string[]): void {
    const { seed, width, height } = picture;
    const url = URL.createObjectURL(picture.png);
    const image = create("img", { src: url, alt: `${request.prompt}, seed ${seed}` });
    const thumbnail = create("button", { type: "button", title: request.prompt }, image);
    const facts = [`${width} × ${height}`, `seed ${seed}`, ...timings].filter(Boolean).join(" · ");
    const entry = { picture, request: { ...request, seed }, facts, url, thumbnail };
    thumbnail.addEventListener("click", () => this.#show(entry));
    element("gallery", HTMLElement).prepend(create("li", {}, thumbnail));
    this.#show(entry);
  }

  #show(entry: Entry<Request>): void {
    const { picture, request, facts, url, thumbnail } = entry;
    this.#shown?.thumbnail.removeAttribute("aria-current");
    thumbnail.setAttribute("aria-current", "true");
    this.#shown = entry;
    Object.assign(element("picture", HTMLImageElement), { src: url, alt: request.prompt });
    Object.assign(element("download", HTMLAnchorElement), { href: url, download: fileNameOf(picture) });
    element("facts", HTMLElement).textContent = facts;
    this.#draw();
  }

  #draw(): void {
    const picture = this.#shown?.picture;
    this.#stage.dataset.shows = picture ? "picture" : "nothing";
    if (picture) this.#stage.style.setProperty("--ratio", String(picture.width / picture.height));
    element("working", HTMLElement).hidden = !this.#isWorking;
    element("finished", HTMLElement).hidden = this.#isWorking || !picture;
  }
}
