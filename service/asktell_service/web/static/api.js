// Calls to the server, and the token that signs them.
import { saveFile } from "./dom.js";

const TOKEN = "asktell-token";

export class ApiError extends Error {
  /** `status` is 0 when the server could not be reached. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = () => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN);

export function signIn(secret, remember) {
  signOut();
  (remember ? localStorage : sessionStorage).setItem(TOKEN, secret);
}

export function signOut() {
  sessionStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN);
}

/** The path of a named thing. Paths are relative, so the dashboard works under a proxy's prefix. */
export const pathOf = (kind, name) => `v1/${kind}/${encodeURIComponent(name)}`;

export async function get(path, query = {}) {
  return (await request(withQuery(path, query))).json();
}

export async function send(method, path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method, headers, body: JSON.stringify(body) })).json();
}

export const remove = (path) => request(path, { method: "DELETE" });

export async function upload(path, query, file) {
  const headers = { "Content-Type": "application/octet-stream" };
  return (await request(withQuery(path, query), { method: "POST", headers, body: file })).json();
}

/** A plain link could not carry the token. */
export async function download(path, name) {
  saveFile(name, await (await request(path)).blob());
}

function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

async function request(path, { headers = {}, ...options } = {}) {
  if (token()) headers.Authorization = `Bearer ${token()}`;
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? `The server answered ${response.status}.`);
}
