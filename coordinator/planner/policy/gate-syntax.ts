import type { PolicySpec } from "../../../shared/api/policy.ts";
import type { Gate } from "../../../shared/api/policy-gates.ts";
import { plainText } from "../../../shared/text.ts";
import { compileJsonPath } from "./json-path.ts";

type PrometheusGate = NonNullable<Gate["prometheus"]>;
type ResourceGate = NonNullable<Gate["resource"]>;

const ALERTMANAGER_EXAMPLE = "http://alertmanager.monitoring:9093";
const API_VERSION = /^([a-z0-9][-a-z0-9.]*\/)?[a-z0-9]+$/;

/** What is wrong with a gate whatever the state of the cluster, with the field and the fix. */
export function gateProblem({ prometheus, alertmanager, resource }: Gate, field: string): string | undefined {
  if ([prometheus, alertmanager, resource].filter(Boolean).length !== 1)
    return `${field}: give exactly one of prometheus, alertmanager and resource.`;
  if (prometheus) return prometheusProblem(prometheus, `${field}.prometheus`);
  if (alertmanager) return urlProblem(alertmanager.url, `${field}.alertmanager`, ALERTMANAGER_EXAMPLE);
  return resource && resourceProblem(resource, `${field}.resource`);
}

export function silencesProblem({ silences = [] }: PolicySpec): string | undefined {
  return silences
    .map(({ url }, index) => urlProblem(url, `spec.silences[${index}]`, ALERTMANAGER_EXAMPLE))
    .find(Boolean);
}

function urlProblem(url: string, field: string, example: string): string | undefined {
  // The URL is not quoted back, as it may hold a password.
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
    return `${field}.url: not a URL. Write one such as ${example}.`;
  }
  const { username, password } = new URL(url);
  if (username || password) {
    return `${field}.url: holds credentials, which every node can read. Put a token in a Secret and give secretName.`;
  }
  return undefined;
}

function prometheusProblem({ url, noAlerts, query }: PrometheusGate, field: string): string | undefined {
  const problem = urlProblem(url, field, "http://prometheus.monitoring:9090");
  if (problem) return problem;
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
