import type { Gate } from "../../shared/api/policy.ts";
import { plainText } from "../../shared/text.ts";
import { compileJsonPath } from "./json-path.ts";

type PrometheusGate = NonNullable<Gate["prometheus"]>;
type ResourceGate = NonNullable<Gate["resource"]>;

const API_VERSION = /^([a-z0-9][-a-z0-9.]*\/)?[a-z0-9]+$/;

/** What is wrong with a gate whatever the state of the cluster, with the field and the fix. */
export function gateProblem({ prometheus, resource }: Gate, field: string): string | undefined {
  if (prometheus && !resource) return prometheusProblem(prometheus, `${field}.prometheus`);
  if (resource && !prometheus) return resourceProblem(resource, `${field}.resource`);
  return `${field}: give exactly one of prometheus and resource.`;
}

function prometheusProblem({ url, noAlerts, query }: PrometheusGate, field: string): string | undefined {
  // The URL is not quoted back, as it may hold a password.
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
    return `${field}.url: not a URL. Write one such as http://prometheus.monitoring:9090.`;
  }
  const { username, password } = new URL(url);
  if (username || password) {
    return `${field}.url: holds credentials, which every node can read. Put a token in a Secret and give secretName.`;
  }
  if ((noAlerts === undefined) === (query === undefined)) return `${field}: give exactly one of noAlerts and query.`;
  return undefined;
}

function resourceProblem({ apiVersion, kind, jsonPath }: ResourceGate, field: string): string | undefined {
  if (!API_VERSION.test(apiVersion)) {
    return `${field}.apiVersion: "${plainText(apiVersion)}" is not an API version. Write one such as v1 or ceph.rook.io/v1.`;
  }
  if (apiVersion === "v1" && kind === "Secret") {
    return `${field}.kind: a gate on a Secret would let a policy's author guess its content. Use a ConfigMap.`;
  }
  try {
    compileJsonPath(jsonPath);
    return undefined;
  } catch {
    const example = '{.status.conditions[?(@.type=="Ready")].status}';
    return `${field}.jsonPath: "${plainText(jsonPath)}" is not a JSONPath. Write a single one, such as ${example}.`;
  }
}
