import type { KubeObject, Pod } from "../../../shared/kube/objects.ts";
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
  const [, field, not, value] = /^([\w.]+)(!?)=(.*)$/.exec(term) ?? [];
  return (object) =>
    ((field === "metadata.name" ? object.metadata.name : (object as Pod).spec.nodeName) === value) !== !!not;
}

function labelTest(term: string): Test {
  const [, label, values] = /^([\w./-]+)(?:(?:=| in \()([^)=]*)\)?)?$/.exec(term) ?? [];
  if (!label) throw new Error(`The model cannot read the selector ${term}`);
  const allowed = values?.split(",");
  return ({ metadata }) => {
    const value = metadata.labels?.[label];
    return value !== undefined && (allowed?.includes(value) ?? true);
  };
}
