// The keys that move through runs. templates/annotate/shortcuts.html lists them for annotators.
const DRIVING = { j: "next", k: "previous", p: "toggle", z: "zoom" };
const MARKS = { e: ["edit"], x: ["test"], w: ["error"], m: ["say"], i: ["delete", "send", "spend"] };
const BY_PLACE = { BracketLeft: "[", BracketRight: "]", Comma: ",", Period: "." };

export function isTyping(event) {
  const { target, ctrlKey, metaKey, altKey } = event;
  const isField = target.matches("textarea, select, input:not([type=radio], [type=checkbox], [type=range])");
  return isField || ((ctrlKey || metaKey || altKey) && !event.getModifierState("AltGraph"));
}

// A key's name in lower case. It goes by the key's place for digits, which need Shift on AZERTY, and other alphabets.
export function keyOf({ key, code, shiftKey }) {
  if (/^Digit\d$/.test(code) && !shiftKey && !"[]".includes(key)) return code.at(-1);
  if (!/^[^\x00-\u024f]$/.test(key)) return key.toLowerCase();
  return BY_PLACE[code] ?? (/^Key/.test(code) ? code.at(-1) : key).toLowerCase();
}

export function viewerAction(event, viewer) {
  const key = keyOf(event);
  const sides = viewer.inFocus.filter((side) => side.player);
  if (event.repeat && !"jk".includes(key)) return;
  if (key === "[" || key === "]") return () => viewer.sides[key === "[" ? 0 : 1]?.focus();
  if (key === "c") return () => viewer.citable?.cite();
  if (!viewer.players.length) return;
  if (key in DRIVING) return () => viewer.drive(DRIVING[key], sides);
  if (key in MARKS) return () => sides.forEach((side) => side.player.jump(MARKS[key], event.shiftKey ? -1 : 1));
  if (key === "d") return () => viewer.drive("showDifference");
  if (key === "f") return () => viewer.drive("fullScreen", sides.slice(0, 1));
  if (key === "o") return () => viewer.switchView(sides);
  if (key === "u") return () => viewer.unfold();
  if (key === "/") return () => viewer.search.field.focus();
}
