// Follows an attempt's output. It only ever enters the page as text.

const INTERVAL = 700;
const MOST_SHOWN = 500_000;
const COLOURS = /\x1b\[[0-9;?]*[A-Za-z]/g;
const followed = new WeakSet();

export function followOutput() {
  const pane = document.querySelector("[data-output]");
  if (pane && !followed.has(pane)) {
    followed.add(pane);
    follow(pane);
  }
}

async function follow(pane) {
  const decoder = new TextDecoder();
  let offset = 0;
  while (pane.isConnected) {
    const piece = document.hidden && offset ? null : await read(`${pane.dataset.output}&offset=${offset}`).catch(() => null);
    if (piece) {
      append(pane, decoder.decode(piece.bytes, { stream: !piece.hasEnded }));
      offset = piece.offset;
      if (piece.hasEnded) return pane.toggleAttribute("data-ended", true);
    }
    if (!piece?.bytes.byteLength) await new Promise((wake) => setTimeout(wake, INTERVAL));
  }
}

async function read(url) {
  const response = await fetch(url);
  if (!response.ok) return null;
  return {
    bytes: await response.arrayBuffer(),
    offset: Number(response.headers.get("Nexjob-Offset")),
    hasEnded: response.headers.get("Nexjob-Ended") === "1",
  };
}

function append(pane, text) {
  if (!text) return;
  const wasAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
  pane.append(text.replace(COLOURS, "").replace(/\r\n?/g, "\n"));
  if (pane.textContent.length > 2 * MOST_SHOWN) {
    pane.textContent = `[earlier output is under Raw]\n${pane.textContent.slice(-MOST_SHOWN)}`;
  }
  if (wasAtEnd) pane.scrollTop = pane.scrollHeight;
}
