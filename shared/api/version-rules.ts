/** How a person may write an OS version, in a policy or on the command line. */
export const VERSION_PATTERN = "^[0-9A-Za-z]([-+._~0-9A-Za-z]*[0-9A-Za-z])?$";

export interface VersionRules {
  deny?: string[];
  upTo?: string;
}
