/** The parts of a CRD's schema that say what it contains. */
export interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  additionalProperties?: Schema;
  nullable?: boolean;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
}

export const KEEPS_UNKNOWN_FIELDS = { "x-kubernetes-preserve-unknown-fields": true } as const;

/**
 * The API server drops a field that it does not know, and a label whose value is null, unless the client asks for
 * strict validation. What is left of a mistyped selector then selects everything, and of a mistyped window opens every
 * hour. So these are kept, for the coordinator to refuse.
 */
export function keepingMistakes(schema: Schema): Schema {
  const { properties, items, additionalProperties } = schema;
  if (items) return { ...schema, items: keepingMistakes(items) };
  if (additionalProperties) return { ...schema, additionalProperties: { ...additionalProperties, nullable: true } };
  if (!properties) return schema;
  const children = Object.entries(properties).map(([key, child]) => [key, keepingMistakes(child)]);
  return { ...schema, properties: Object.fromEntries(children), ...KEEPS_UNKNOWN_FIELDS };
}
