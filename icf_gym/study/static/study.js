// Saves each choice as it is made. Without this script, choices are saved when the round is sent.
const round = document.querySelector("form.round");
let saving = Promise.resolve();
let isUnsaved = false;

function saveDraft() {
  if (!isUnsaved) return;
  isUnsaved = false;
  const body = new URLSearchParams(new FormData(round));
  body.set("draft", "yes");
  // A failure loses nothing, since sending the round sends every choice again.
  return fetch(round.action, { method: "POST", body, keepalive: true }).catch(() => {});
}

// One request at a time, so that an earlier choice can't overtake a later one.
round?.addEventListener("change", () => {
  isUnsaved = true;
  saving = saving.then(saveDraft);
});
round?.addEventListener("submit", (event) => {
  event.preventDefault();
  isUnsaved = false;
  saving.then(() => round.submit());
});

// Back may bring up a page from the browser's memory, with a round that is over or someone else's code.
addEventListener("pageshow", (event) => { if (event.persisted) location.reload(); });
