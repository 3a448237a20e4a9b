// Asks for a token, when the server has refused a page.
import { signIn, token } from "./api.js";
import { h } from "./dom.js";
import { checkbox, field, form } from "./widgets.js";

export function signInForm(refusal, signedIn) {
  const submit = (values) => {
    const secret = values.get("token").trim();
    // Anything else cannot travel in a header.
    if (!/^[ -~]+$/.test(secret)) throw new Error("A token has only plain letters, digits and signs.");
    signIn(secret, values.has("remember"));
    signedIn();
  };
  const input = h("input", { name: "token", type: "password", required: true, autofocus: true });
  const hint = ["Whoever runs the server makes one with ", h("code", "asktell token create"), "."];
  return h(
    "section.card.narrow.stack",
    h("h1", "Sign in"),
    h(token() || refusal.status === 403 ? "p.problem" : "p", refusal.message),
    form("Sign in", submit, field("Token", input, hint), checkbox({ name: "remember" }, "Remember me on this computer")),
  );
}
