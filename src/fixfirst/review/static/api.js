// Requests to the server.

const token = new URLSearchParams(location.search).get("token");

/** The server cannot be reached, or is no longer the one that this page came from. */
export class Disconnected extends Error {}

export async function request(path, query = {}, body = undefined) {
  const given = Object.entries({ ...query, token }).filter(([, setting]) => setting !== null);
  const sending = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  };
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, sending).catch(() => null);
  if (!response || response.status === 403) {
    throw new Disconnected(
      "The server has stopped or restarted. Every row that is marked as answered is saved. " +
        "To go on, open the address that “fixfirst review” prints.",
    );
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function ask(path, query, body) {
  const response = await request(path, query, body);
  return response.status === 204 ? null : response.json();
}
