import type { KubeObject } from "../../../shared/kube/objects.ts";
import type { Request } from "../../../shared/kube/transport.ts";

type Test = (object: KubeObject) => boolean;

/** What a list or a watch asks for. Written apart from Rota's own selectors, so that it shares no mistake with them. */
export function selects({ namespace, query = {} }: Request): (object: KubeObject | undefined) => boolean {
  const tests = [
    ...(query.fieldSelector?.split(",") ?? []).map(fieldTest),
    ...(query.labelSelector?.split(/,(?![^(]*\))/) ?? []).map(labelTest),
  ];
  return (object) =>
    object !== undefined &&
    (!namespace || object.metadata.namespace === namespace) &&
    tests.every((test) => test(object));
}

function fieldTest(term: string): Test {
  const [, field = "", not, value] = /^([\w.]+)(!?)==?(.*)$/.exec(term) ?? [];
  const path = field.split(".");
  const valueIn = (object: unknown) => path.reduce((part, key) => (part as Record<string, unknown>)?.[key], object);
  return (object) => ((valueIn(object) ?? "") === value) !== !!not;
}

function labelTest(term: string): Test {
  const [, absent, label, operator = "", values] =
    /^(!?)([\w./-]+)(?:(!?=| (?:not)?in \()([^)=]*)\)?)?$/.exec(term) ?? [];
  if (!label) throw new Error(`The model cannot read the selector ${term}`);
  const [listed, isNegated] = [values?.split(","), /!|not/.test(absent + operator)];
  return ({ metadata }) => {
    const value = metadata.labels?.[label];
    return (value !== undefined && (listed?.includes(value) ?? true)) !== isNegated;
  };
}
