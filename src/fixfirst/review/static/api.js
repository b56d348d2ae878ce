// Requests to the server.

const token = new URLSearchParams(location.search).get("token");

/** The server cannot be reached, or is no longer the one that this page came from. */
export class Disconnected extends Error {}

const LOST =
  "The server has stopped or restarted. Every row that is marked as answered is saved. " +
  "To go on, open the address that “fixfirst review” prints.";

function address(path, query) {
  const given = Object.entries({ ...query, token }).filter(([, setting]) => setting !== null);
  return `api/${path}?${new URLSearchParams(given)}`;
}

export async function request(path, query = {}, body = undefined) {
  const sending = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  };
  const response = await fetch(address(path, query), sending).catch(() => null);
  if (!response || response.status === 403) throw new Disconnected(LOST);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function ask(path, query, body) {
  const response = await request(path, query, body);
  return response.status === 204 ? null : response.json();
}

/** Blocks, on purpose: what the next key means depends on the reply, and the browser holds that key until it is in. */
export function askNow(path, query) {
  const exchange = new XMLHttpRequest();
  exchange.open("GET", address(path, query), false);
  try {
    exchange.send();
  } catch {
    throw new Disconnected(LOST);
  }
  if (exchange.status !== 200) throw new Error(exchange.responseText);
  return JSON.parse(exchange.responseText);
}
