import { InvalidArgumentError, Option } from "commander";
import { DEFAULT_NAMESPACE } from "../shared/api/names.ts";
import type { Amount } from "../shared/api/policy-fields.ts";
import { VERSION_PATTERN } from "../shared/api/version-rules.ts";
import type { Address } from "../shared/health-server.ts";

export const LONGEST_VERSION = 64;

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace: string;
}

export function flag(spec: string, description: string): Option {
  return new Option(spec, description);
}

/** Makes the flag `ROTA_<FLAG>` too. Not for what a command does, which a stray variable must not change. */
export function withVariable(option: Option): Option {
  const name = `ROTA_${option.name().toUpperCase().replaceAll("-", "_")}`;
  const value = process.env[name];
  // Commander takes any value of a switch's variable as yes, and ROTA_FLUO_COMPAT=0 means no.
  if (value === "" || (option.isBoolean() && !/^(true|yes|on|1)$/i.test(value ?? ""))) delete process.env[name];
  return option.env(name);
}

export function clusterFlags(): Option[] {
  return [
    flag("--kubeconfig <file>", "the kubeconfig to use, in place of KUBECONFIG or the pod's credentials"),
    flag("--context <name>", "the kubeconfig's context to use"),
    flag("-n, --namespace <name>", "the namespace that Rota is installed in").default(DEFAULT_NAMESPACE),
  ].map(withVariable);
}

export function parseAddress(text: string): Address {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) throw new InvalidArgumentError("Write host:port, such as 127.0.0.1:8080.");
  // An empty host is every address, IPv6 too, which the probes of an IPv6 pod need.
  return { host: bracketed ?? plain ?? "", port: Number(port) };
}

export function parseAmount(text: string): Amount {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  if (/^(100|[1-9]?\d)%$/.test(text)) return text;
  throw new InvalidArgumentError("Write a count, such as 5, or a percentage from 0% to 100%.");
}

export function parseVersion(text: string): string {
  const version = text.trim();
  if (version.length <= LONGEST_VERSION && /^v?\d/.test(version) && new RegExp(VERSION_PATTERN).test(version))
    return version;
  throw new InvalidArgumentError("Write a version as rota status shows it, such as 4230.2.1.");
}

export function listOfChoices<T extends string>(choices: readonly T[]): (text: string) => T[] {
  return (text) => {
    const items = text.split(",").map((item) => item.trim());
    if (items.every((item): item is T => choices.includes(item as T))) return items;
    throw new InvalidArgumentError(`Choose from ${choices.join(", ")}, with commas between.`);
  };
}
