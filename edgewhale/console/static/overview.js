// The top of the page: each node's health, what is wrong, and each species' alert.

import { $, capital, clock, count, duration, fill, make, seconds, words } from "./dom.js";
import { channelName, isUp, nameOf, state } from "./state.js";

const RANKS = [null, "expired", "possible", "detected", "confirmed"];
const NAMED_DEAF = 3;

export const rank = (level) => RANKS.indexOf(level ?? null);

export function everySpecies() {
  return [...new Set(state.nodes.flatMap((node) => Object.keys(node.status?.alerts ?? {})))];
}

// Beside a live node, a simulation or a replay has no say in the alerts.
export function counted() {
  const anyLive = state.nodes.some((node) => node.status?.origin === "live");
  return state.nodes.filter((node) => !anyLive || (node.status?.origin ?? "live") === "live");
}

// The highest alert among the nodes. A node that has gone quiet keeps its last known one.
export function alertFor(species) {
  return counted()
    .filter((node) => node.status?.alerts[species])
    .map((node) => ({ ...node.status.alerts[species], node }))
    .reduce((best, alert) => (rank(alert.level) > rank(best.level) ? alert : best), {});
}

// Each is `{key, text}`: the key stays the same for as long as the trouble does.
export function troubles() {
  if (!state.connected) {
    return [{ key: "console", text: "NO LINK to the console. Nothing on this page is current." }];
  }
  return state.nodes.flatMap((node) => {
    if (node.link === "waiting") return [];
    if (node.link !== "up") {
      const since = node.status?.time ? ` since ${clock(seconds(node.status.time))}` : "";
      const advice = node.status ? "What it hears is unknown." : "Check its daemon, address and keys.";
      return [{ key: `link ${node.index}`, text: `NO LINK to ${nameOf(node)}${since}. ${advice}` }];
    }
    const deaf = node.status.channels.filter((channel) => !channel.listening);
    if (!deaf.length) return [];
    const named = deaf.slice(0, NAMED_DEAF)
      .map((channel) => `${channelName(node, channel)} (${words(channel.reason ?? "no audio")})`);
    if (deaf.length > NAMED_DEAF) named.push(`${deaf.length - NAMED_DEAF} more`);
    return deaf.map((channel, i) => ({
      key: `deaf ${node.index} ${channel.source} ${channel.channel}`,
      text: i ? "" : `NOT LISTENING on ${named.join(", ")}`,
    }));
  });
}

export function showOverview() {
  fill($("nodes"), state.nodes.map(nodeChip));
  const wrong = troubles().filter(({ text }) => text);
  fill($("trouble"), wrong.map(({ text }) => make("p", "", text)));
  fill($("species"), everySpecies().map(speciesCard));
  fill($("log"), state.log.map(logLine));
  $("notices").textContent = $("notices").title = state.nodes.filter(isUp).flatMap(notices).join(" · ");
  const raised = everySpecies().filter((species) => rank(alertFor(species).level) >= rank("detected"));
  const news = [wrong.length && `▲ ${wrong[0].text.match(/^[A-Z ]+ /)[0].trim()}`, ...raised.map((s) => `${capital(s)} ${alertFor(s).level}`)];
  document.title = [...news.filter(Boolean), "edgewhale"].join(" · ");
}

function nodeChip(node) {
  const name = make("b", "", nameOf(node));
  if (!isUp(node)) return make("li", "unwell", name, node.link === "waiting" ? " connecting" : " no link");
  const { channels, origin, position } = node.status;
  const listening = channels.filter((channel) => channel.listening).length;
  return make(
    "li",
    listening < channels.length ? "unwell" : "",
    name,
    ` ${listening} of ${count(channels.length, "channel")} listening `,
    position && `· ${angle(position.lat, "NS")} ${angle(position.lon, "EW")} `,
    origin !== "live" && make("em", "", `${origin} audio, not live`),
  );
}

export function angle(degrees, letters) {
  const hundredths = Math.round(Math.abs(degrees) * 6000);
  const minutes = ((hundredths % 6000) / 100).toFixed(2).padStart(5, "0");
  return `${Math.floor(hundredths / 6000)}°${minutes}′${letters[+(degrees < 0)]}`;
}

function notices(node) {
  const { faults, durable, clock_synced, origin } = node.status;
  const all = [
    !durable && "journal in memory only",
    !clock_synced && origin === "live" && "clock not synchronised",
    ...faults.map(words),
  ];
  return all.filter(Boolean).map((text) => (state.nodes.length > 1 ? `${nameOf(node)}: ${text}` : text));
}

function speciesCard(species, index) {
  const alert = alertFor(species);
  const hearing = coverage(species);
  const raised = rank(alert.level) >= rank("possible");
  let [look, headline] = [alert.level ?? "none", alert.level?.toUpperCase()];
  if (!raised) [look, headline] = hearing.any ? [look, "No alert"] : ["unknown", "UNKNOWN"];

  const facts = [];
  if (raised) facts.push(count(alert.call_count, "call"));
  if (raised) facts.push(`last ${clock(seconds(alert.last_call))}`);
  if (raised && alert.quiet_listened_s >= 60) facts.push(`quiet ${duration(alert.quiet_listened_s)}`);
  if (alert.level === "expired") facts.push(`Expired; last call at ${clock(seconds(alert.last_call))}`);
  if (alert.level && state.nodes.length > 1) facts.push(nameOf(alert.node));

  const card = make(
    "div",
    `species ${look}${state.filter === species ? " chosen" : ""}`,
    make("h2", "", `${capital(species)} whale`, make("kbd", "", `${index + 1}`)),
    make("strong", "", headline),
    make("p", "", facts.join(" · ") || (hearing.any ? "None heard" : "A whale may be calling")),
    make("p", hearing.all ? "" : "unheard", hearing.text),
  );
  Object.assign(card.dataset, { species, key: index + 1 });
  return card;
}

function coverage(species) {
  const up = counted().filter(isUp);
  const states = up.flatMap((node) => node.status.channels.map((channel) => channel.coverage[species]))
    .filter(Boolean);
  const ok = states.filter((how) => how === "ok").length;
  const lacks = [...new Set(states.filter((how) => how !== "ok"))];
  if (up.length < counted().length) lacks.push("a node has no link");
  if (!up.length) return { text: "No link" };
  if (!ok) return { text: `Not listening: ${lacks.join(", ")}` };
  if (lacks.length) {
    return { any: true, text: `Listening on ${ok} of ${states.length}: ${lacks.join(", ")}` };
  }
  const unbroken = up.map((node) => node.status.alerts[species]?.continuous_listening_s ?? 0);
  return { any: true, all: true, text: `Listening unbroken for ${duration(Math.max(...unbroken))}` };
}

function logLine({ node, message, time }) {
  const { type, species, level, reason, source, start } = message;
  const text = {
    alert: () => `${capital(species)} whale ${level}: ${reason}`,
    gap: () => `Gap of ${duration(time - seconds(start))} on ${source}: ${words(reason)}`,
    missed: () => `Some messages can't be had: ${words(reason)}`,
  }[type]();
  const where = state.nodes.length > 1 && `${nameOf(node)} · `;
  return make("li", level ?? "gap", make("time", "", clock(time)), where, text);
}
