// The cleaned table, the changes and the report.

import { request } from "./api.js";
import { byId, el, notify } from "./dom.js";
import { settled, store } from "./store.js";

export async function download(kind) {
  byId("downloads").hidePopover();
  byId("grid").focus();
  notify("Preparing the file. You can go on reviewing.");
  try {
    await settled(); // so that the file has every answer given so far
    const url = URL.createObjectURL(await (await request("download", { kind })).blob());
    el("a", { href: url, download: store.table.downloads[kind] }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000); // some browsers ask first, and read it only then
    notify(`${store.table.downloads[kind]} is ready.`);
  } catch (error) {
    notify(error.message, { alarm: true });
  }
}
