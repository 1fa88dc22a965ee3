import { once } from "node:events";
import { accessSync, constants, writeFileSync } from "node:fs";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { text } from "node:stream/consumers";
import * as z from "zod";
import { messageOf, UserError } from "../../errors.ts";
import { plainText } from "../../text.ts";
import { decodeYaml } from "../../yaml-text.ts";
import { pemOf, readNamed } from "./context.ts";
import { kubeconfigDocument, parseKubeconfig, type User } from "./kubeconfig.ts";
import { environmentProxy } from "./proxy-rules.ts";
import { openRoute } from "./route.ts";

type Settings = Record<string, string | undefined>;

const DEADLINE = 15_000;
/** A token that is about to expire may have done so by the API server's clock. */
const MARGIN = 10_000;

const discoverySchema = z.object({ token_endpoint: z.url() });
const tokensSchema = z.object({ id_token: z.string(), refresh_token: z.string().nullish() });

/** The `oidc` auth-provider's token, refreshed if need be. */
export async function idToken(user: User, settings: Settings): Promise<string> {
  const current = settings["id-token"];
  if (current && tokenExpiryOf(current) > Date.now() + MARGIN) return current;
  try {
    // A refresh token may work only once, so kubectl would be logged out unless its successor is saved.
    accessSync(user.file, constants.W_OK);
    const { id_token, refresh_token } = await refresh(user, settings);
    save(user, { ...settings, "id-token": id_token, "refresh-token": refresh_token || settings["refresh-token"] });
    return id_token;
  } catch (cause) {
    throw new UserError(
      `The kubeconfig's id-token has expired, and cannot be refreshed (${messageOf(cause)}). Log in again.`,
    );
  }
}

function tokenExpiryOf(token: string): number {
  try {
    return JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()).exp * 1000;
  } catch {
    return 0;
  }
}

async function refresh(user: User, settings: Settings): Promise<z.output<typeof tokensSchema>> {
  const { "idp-issuer-url": issuer, "client-id": id, "client-secret": secret = "", "refresh-token": token } = settings;
  if (!issuer || !id || !token) throw new Error("that takes idp-issuer-url, client-id and refresh-token");
  const ca = pemOf(user, settings["idp-certificate-authority-data"], settings["idp-certificate-authority"]);
  const discovery = await ask(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`, ca);
  const endpoint = discoverySchema.safeParse(discovery).data?.token_endpoint;
  if (!endpoint) throw new Error(`${issuer} names no token endpoint`);
  const grant = { grant_type: "refresh_token", refresh_token: token };
  // Providers differ in where they want the client's name, so kubectl tries both.
  const reply = await ask(endpoint, ca, grant, [id, secret].map(encodeURIComponent).join(":")).catch(() =>
    ask(endpoint, ca, { ...grant, client_id: id, ...(secret && { client_secret: secret }) }),
  );
  const tokens = tokensSchema.safeParse(reply).data;
  if (!tokens) throw new Error(`${issuer} gave no id_token`);
  return tokens;
}

/** `fetch` takes neither a certificate authority nor a proxy. */
async function ask(url: string, ca?: string, form?: Record<string, string>, auth?: string): Promise<unknown> {
  const route = await openRoute({ server: url, ca, proxy: environmentProxy(url) });
  try {
    const outgoing = (url.startsWith("https:") ? httpsRequest : httpRequest)(url, {
      ...route,
      auth,
      method: form ? "POST" : "GET",
      headers: form && { "Content-Type": "application/x-www-form-urlencoded" },
      signal: AbortSignal.timeout(DEADLINE),
    });
    outgoing.on("error", () => {}).end(form && `${new URLSearchParams(form)}`);
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    const body = await text(response);
    if (response.statusCode !== 200) throw new Error(`${url} answered ${response.statusCode}: ${plainText(body)}`);
    return JSON.parse(body);
  } finally {
    route.agent.destroy();
  }
}

/** In place, as kubectl writes it, which keeps the file's owner, mode and links. */
function save({ file, name }: User, settings: Settings): void {
  const source = decodeYaml(readNamed(file));
  const index = parseKubeconfig(source, file).users.findIndex((each) => each.name === name);
  if (index < 0) return;
  const document = kubeconfigDocument(source);
  document.setIn(["users", index, "user", "auth-provider", "config"], settings);
  const isJson = source.trimStart().startsWith("{");
  writeFileSync(file, isJson ? `${JSON.stringify(document, null, 2)}\n` : document.toString({ lineWidth: 0 }));
}
