// @ts-check
// Live updates, relative times and two small conveniences. Every page works without this.

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const RETRY_MS = 3000;
const relative = new Intl.RelativeTimeFormat("en");

function showAges() {
  for (const time of document.querySelectorAll("time")) {
    const seconds = (Date.parse(time.dateTime) - Date.now()) / 1000;
    const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
    const soon = seconds > 5 ? "in under a minute" : "just now";
    const words = unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : soon;
    if (time.textContent !== words) time.textContent = words;
  }
}

/** @param {string} html The server's new version of the page's regions. */
function replaceRegions(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const region of page.querySelectorAll("[data-version]")) {
    const old = document.getElementById(region.id);
    if (old?.dataset.version !== region.getAttribute("data-version")) old?.replaceWith(region);
  }
  showAges();
}

/** @param {HTMLElement} warning Names the stream, and is shown while that is broken. */
function follow(warning) {
  /** @type {EventSource | undefined} */
  let source;
  // A browser has only six connections to a server, so a hidden tab gives its own up.
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(warning.dataset.live ?? "");
    source.onmessage = (event) => {
      warning.hidden = true;
      replaceRegions(event.data);
    };
    source.onerror = () => {
      source?.close();
      setTimeout(recover, RETRY_MS);
    };
  };
  const recover = async () => {
    warning.hidden = false;
    const answer = await fetch("session", { redirect: "manual" }).catch(() => undefined);
    if (answer?.type === "opaqueredirect") location.reload();
    else connect();
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

for (const element of document.querySelectorAll("[data-live], button")) {
  if (!(element instanceof HTMLElement)) continue;
  const { live, confirm: question, copy } = element.dataset;
  if (live) follow(element);
  if (question) element.onclick = () => confirm(question);
  if (copy && navigator.clipboard) {
    element.hidden = false;
    element.onclick = async () => {
      await navigator.clipboard.writeText(document.getElementById(copy)?.textContent ?? "");
      element.textContent = "Copied";
    };
  }
}
showAges();
setInterval(showAges, 20_000);
