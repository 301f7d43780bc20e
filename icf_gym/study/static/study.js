// The pages work without this script. It saves each choice as it is made, and guards against slips.
const DOUBLE_TAP = { milliseconds: 600, pixels: 40 };
const RETRY_MILLISECONDS = 2000;

// The second tap of a double tap may land on the next page, where it would tick an answer.
let pressed = JSON.parse(sessionStorage.getItem("pressed"));
sessionStorage.removeItem("pressed");
addEventListener("click", (event) => {
  if (!event.detail) return; // by keyboard
  const tap = { at: Date.now(), x: event.clientX, y: event.clientY };
  const isSoon = pressed && tap.at - pressed.at < DOUBLE_TAP.milliseconds;
  if (isSoon && Math.hypot(tap.x - pressed.x, tap.y - pressed.y) < DOUBLE_TAP.pixels) {
    event.preventDefault();
    pressed = tap;
    return;
  }
  pressed = null;
  if (event.target.closest("button, a")) sessionStorage.setItem("pressed", JSON.stringify(tap));
}, true);

// Back may bring up a page from the browser's memory, with a round that is over or someone else's code.
addEventListener("pagehide", () => { document.body.hidden = true; });
addEventListener("pageshow", (event) => { if (event.persisted) location.reload(); });

addEventListener("DOMContentLoaded", () => {
  const { seat } = document.body.dataset;
  if (seat) keepPeopleApart(seat);
  const round = document.querySelector("form.round");
  if (round) saveChoices(round);
  for (const form of document.querySelectorAll("form[method=post]:not(.round)")) {
    form.addEventListener("submit", (event) => { if (!startWaiting()) event.preventDefault(); });
  }
});

// On a shared computer, a page empties itself once any tab shows someone else's.
function keepPeopleApart(seat) {
  history.replaceState(null, "", location.pathname); // an id in the address would stay behind Back
  const tabs = new BroadcastChannel(location.pathname.replace(/[^/]*$/, ""));
  tabs.onmessage = (message) => {
    if (message.data === seat || seat === "nobody") return;
    tabs.close();
    document.querySelector("footer").remove();
    document.querySelector("main").replaceChildren(document.getElementById("closed").content);
  };
  tabs.postMessage(seat);
}

// Shows one of the page's notices, or none.
function tell(name) {
  for (const notice of document.querySelectorAll(".notices > p")) notice.hidden = notice.id !== name;
}

// False if the page is waiting already, so that nothing is sent twice.
function startWaiting() {
  if (!document.getElementById("waiting").hidden) return false;
  tell("waiting");
  return true;
}

function saveChoices(round) {
  let saving = Promise.resolve();
  let isUnsaved = false;

  // Gives the name of the notice that says why it failed, if it did.
  async function saveDraft() {
    isUnsaved = false;
    const body = new URLSearchParams(new FormData(round));
    body.set("draft", "yes");
    const problem = await fetch(round.action, { method: "POST", body, keepalive: true }).then(
      (response) => (response.status >= 500 ? "unavailable" : null),
      () => "offline",
    );
    isUnsaved ||= Boolean(problem);
    return problem;
  }

  // One request at a time, so that an earlier choice can't overtake a later one.
  function saveSoon() {
    saving = saving.then(() => isUnsaved && document.getElementById("waiting").hidden && saveDraft());
  }

  round.addEventListener("change", () => { isUnsaved = true; saveSoon(); });
  setInterval(saveSoon, RETRY_MILLISECONDS);
  addEventListener("online", saveSoon);
  addEventListener("pagehide", () => isUnsaved && saveDraft());
  // The page is left only once the server has answered, or the browser would put its own error in its place.
  round.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!startWaiting()) return;
    saving = saving.then(saveDraft).then((problem) => (problem ? tell(problem) : round.submit()));
  });
}
