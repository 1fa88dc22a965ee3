import { existsSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import { UserError } from "../../errors.ts";
import { type Context, type Identity, pathIn, pemOf, readNamed } from "./context.ts";
import type { User } from "./kubeconfig.ts";

/** Short enough to pick up a rotated token long before the old one expires. */
const RELOAD_INTERVAL = 60_000;

export async function identityOf(context: Context, mayPrompt: boolean): Promise<Identity> {
  const { server, user } = context;
  // Like kubectl, this sends no secret in the clear.
  if (!server.startsWith("https:")) return {};
  const stored = {
    authorization: storedAuthorization(user),
    cert: pemOf(user, user["client-certificate-data"], user["client-certificate"]),
    key: pemOf(user, user["client-key-data"], user["client-key"]),
    expiresAt: Date.now() + RELOAD_INTERVAL,
  };
  if (stored.authorization) return stored;
  if (user.exec && !stored.cert) return (await import("./exec-plugin.ts")).runPlugin(user.exec, context, mayPrompt);
  const provider = user["auth-provider"];
  if (!provider) return stored;
  if (provider.name === "oidc")
    return { ...stored, authorization: `Bearer ${await (await import("./oidc.ts")).idToken(user, provider.config)}` };
  throw new UserError(
    `The kubeconfig uses the auth-provider "${provider.name}", which kubectl has dropped too. Use your cloud's exec plugin.`,
  );
}

function storedAuthorization(user: User): string | undefined {
  const file = user.tokenFile && pathIn(user, user.tokenFile);
  const token = (file && (!user.token || existsSync(file)) ? readNamed(file).toString() : user.token).trim();
  if (token) return `Bearer ${token}`;
  return user.username ? `Basic ${Buffer.from(`${user.username}:${user.password}`).toString("base64")}` : undefined;
}

export function impersonationOf(user: User): OutgoingHttpHeaders {
  if (!user.as) {
    if (!user["as-uid"] && user["as-groups"].length + Object.keys(user["as-user-extra"]).length === 0) return {};
    throw new UserError(`The kubeconfig's user ${user.name} impersonates, but names nobody. Add the field "as".`);
  }
  const extras = Object.entries(user["as-user-extra"]).map(([key, values]): [string, string[]] => [
    `Extra-${encodeURIComponent(key).replace(/[()]/g, (bracket) => (bracket === "(" ? "%28" : "%29"))}`,
    values,
  ]);
  const fields = { User: [user.as], Uid: user["as-uid"] ? [user["as-uid"]] : [], Group: user["as-groups"] };
  // Node writes each character of a header as one byte, and the API server reads UTF-8.
  const asBytes = (value: string): string => Buffer.from(value).toString("latin1");
  return Object.fromEntries(
    [...Object.entries(fields), ...extras].map(([name, values]) => [`Impersonate-${name}`, values.map(asBytes)]),
  );
}
