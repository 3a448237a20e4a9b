// Calls to the server, the token that signs them, and refusals in the user's terms.
import { saveFile } from "./dom.js";

const TOKEN = "asktell-token";
const UNREACHABLE = "The server cannot be reached.";
const OVERDUE_MS = 8000;
const GIVE_UP_MS = 45_000;

/** Fires "overdue" when a reply is taking too long. */
export const server = new EventTarget();

export class ApiError extends Error {
  /** `status` is 0 when no reply came. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let role = null;

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function signIn(secret, remember) {
  signOut();
  (remember ? localStorage : sessionStorage).setItem(TOKEN, secret);
}

export function signOut() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
  role = null;
}

/** Asks the server what the token may do, once for each sign-in. */
export async function learnRole() {
  role ??= token() ? (await get("v1/caller")).role : "admin";
}

/** Whether to offer anything that changes data. The role is known before a page is made. */
export const mayChange = () => role === "admin";

/** The path of a named thing. Paths are relative, so the dashboard works under a proxy's prefix. */
export const pathOf = (kind, name) => `v1/${kind}/${encodeURIComponent(name)}`;

export const get = async (path, query = {}) => JSON.parse(await textOf(withQuery(path, query)));

/** For writing out again: each number keeps its spelling, where JavaScript would make 1 of 1.0. */
export async function getVerbatim(path) {
  const keep = (_, value, { source }) => (typeof value === "number" ? JSON.rawJSON(source) : value);
  return JSON.parse(await textOf(path), keep);
}

/** For one change that the user may try several times, because a reply was lost: it applies once. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export async function send(method, path, fields = {}, key = newKey()) {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": key };
  return JSON.parse(await textOf(path, { method, headers, body: JSON.stringify(fields) }));
}

export const remove = (path) => textOf(path, { method: "DELETE" });

/** `onProgress(share)` hears how much has been sent, which `fetch` cannot tell. */
export function upload(path, query, file, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", withQuery(path, query));
    call.responseType = "json";
    call.setRequestHeader("Content-Type", "application/octet-stream");
    if (token()) call.setRequestHeader("Authorization", `Bearer ${token()}`);
    call.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
    call.onerror = () => reject(new ApiError(0, UNREACHABLE));
    call.onload = () => {
      if (call.status < 300) resolve(call.response);
      else reject(new ApiError(call.status, explain(call.status, call.response?.detail)));
    };
    call.send(file);
  });
}

/** A plain link could not carry the token. */
export async function download(path, name) {
  saveFile(name, await request(path, {}, "blob"));
}

function withQuery(path, query) {
  const given = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value || value === 0);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** A request that should be quick, unlike the transfer of a file. */
async function textOf(path, options = {}) {
  const timer = setTimeout(() => server.dispatchEvent(new Event("overdue")), OVERDUE_MS);
  try {
    return await request(path, { ...options, signal: AbortSignal.timeout(GIVE_UP_MS) }, "text");
  } finally {
    clearTimeout(timer);
  }
}

async function request(path, { headers = {}, ...options }, kind) {
  const lost = ({ name }) => {
    throw new ApiError(0, name === "TimeoutError" ? "The server is not answering." : UNREACHABLE);
  };
  if (token()) headers.Authorization = `Bearer ${token()}`;
  const response = await fetch(path, { ...options, headers }).catch(lost);
  if (response.ok) return response[kind]().catch(lost);
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, explain(response.status, problem.detail));
}

/** The server words a refusal of access for programmers, and a proxy in front of it gives no words. */
function explain(status, detail) {
  if (status === 401) return token() ? "That token is unknown or revoked." : "This server needs a token.";
  if (status === 403 && role === "read") return "Your token lets you look, but not change anything.";
  if (status === 403 && role === "worker") return "That token is for a worker. The dashboard needs a read or an admin token.";
  if (status === 403) return "This server has no tokens yet, so it opens only on its own machine, at its own address.";
  if (detail?.includes("Idempotency-Key")) return "Your earlier attempt went through after all. Close this to see it.";
  if (detail) return detail;
  return status === 413 ? "That is more than the server takes at once." : `The server is having trouble (error ${status}).`;
}
