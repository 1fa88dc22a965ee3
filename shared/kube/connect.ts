import { UserError } from "../errors.ts";
import { SystemClock } from "../time/clock.ts";
import { Api } from "./api.ts";
import { type CredentialSource, Credentials } from "./credentials.ts";
import { HttpTransport } from "./http.ts";
import { NodeReboots, RebootPolicies } from "./resources.ts";

export interface Connection {
  api: Api;
  /** Follows the API server's time. */
  clock: SystemClock;
  server: string;
  /** Where kubectl would look. */
  contextNamespace: string;
  close(): void;
}

export function connect(source: CredentialSource): Connection {
  const credentials = new Credentials(source);
  const clock = new SystemClock();
  const api = new Api(new HttpTransport(credentials, (time, roundTrip) => clock.learnServerTime(time, roundTrip)));
  return {
    api,
    clock,
    server: credentials.server,
    contextNamespace: credentials.namespace,
    close: () => credentials.close(),
  };
}

export async function requireCrds(api: Api): Promise<void> {
  const found = await Promise.all([NodeReboots, RebootPolicies].map((crd) => api.discover(crd.apiVersion, crd.kind)));
  if (found.includes(undefined)) {
    throw new UserError("Rota's CRDs are not installed in this cluster. Install them: kubectl apply -k manifests");
  }
}
