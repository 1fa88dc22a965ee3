import { unescape as percentDecode } from "node:querystring";
import { UserError } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import type { News } from "./news.ts";

export interface SinkOptions {
  notifyUrl?: string;
  slackUrl?: string;
  clusterName?: string;
}

/** Where news goes, and in what form. Its URL is a secret, so messages and metrics use its name. */
export interface Sink {
  name: "webhook" | "slack";
  url: URL;
  headers: Record<string, string>;
  format(news: News): object;
}

export function sinksOf({ notifyUrl, slackUrl, clusterName: cluster }: SinkOptions): Sink[] {
  const sinks: Sink[] = [];
  if (notifyUrl)
    sinks.push({ name: "webhook", ...endpointOf(notifyUrl, "notify"), format: (news) => ({ ...news, cluster }) });
  if (slackUrl)
    sinks.push({ name: "slack", ...endpointOf(slackUrl, "slack"), format: (news) => slackMessage(news, cluster) });
  return sinks;
}

function endpointOf(text: string, flag: string): Pick<Sink, "url" | "headers"> {
  if (!/^\s*https?:\/\/\S+\s*$/i.test(text) || !URL.canParse(text)) {
    throw new UserError(
      `--${flag}-url (ROTA_${flag.toUpperCase()}_URL) is not an http or https URL. Check the Secret that it comes from.`,
    );
  }
  const url = new URL(text);
  const headers: Record<string, string> = {};
  if (url.username || url.password) {
    headers.authorization = `Basic ${Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString("base64")}`;
    url.username = "";
    url.password = "";
  }
  return { url, headers };
}

/** Foreign text goes in a code span that it cannot end, which Slack, Mattermost and Discord all leave unformatted. */
function slackMessage({ title, message }: News, cluster: string | undefined): object {
  const heading = inert(cluster ? `${cluster}: ${title}` : title);
  return { text: message ? `${heading}\n\`${inert(message)}\`` : heading, unfurl_links: false, unfurl_media: false };
}

/** Slack reads `<…>` as a link or a mention even in code, and its imitators read a bare `@name`. */
function inert(text: string): string {
  return plainText(text, 1000)
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replaceAll("`", "'")
    .replaceAll("@", "@\u200b")
    .replaceAll("://", ":\u200b//");
}
