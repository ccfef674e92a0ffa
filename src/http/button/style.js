// @ts-check
// The element takes its font and text colour from the page. A constructed sheet needs no `style-src` of the page's.

export const sheet = new CSSStyleSheet();
sheet.replaceSync(`
  :host {
    display: block;
    --accent: var(--seckill-accent, light-dark(#076b50, #2fd3a0));
    --on-accent: var(--seckill-on-accent, light-dark(#ffffff, #0c1117));
    --radius: var(--seckill-radius, 0.6em);
    --faint: color-mix(in srgb, currentColor 75%, transparent);
    --edge: color-mix(in srgb, currentColor 50%, transparent);
    --wash: color-mix(in srgb, currentColor 10%, transparent);
    --warning: light-dark(#8a5700, #f3b544);
    --bad: light-dark(#b3242f, #ff7b83);
    font-variant-numeric: tabular-nums;
    overflow-wrap: anywhere;
  }
  :host([hidden]), [hidden] { display: none !important; }
  * { box-sizing: border-box; min-width: 0; margin: 0; }
  fieldset, legend, ul { padding: 0; border: 0; list-style: none; }
  :focus-visible, [part~="variant"]:has(:focus-visible) { outline: 2px solid var(--accent); outline-offset: 2px; }
  small, dt, [part~="label"], [part~="wait"], details p { color: var(--faint); font-size: 0.875em; }

  .stack { display: grid; grid-template-columns: 100%; gap: 0.75em; }
  .heading { display: flex; flex-wrap: wrap; align-items: baseline; justify-content: space-between; gap: 0 0.75em; }
  /* Two lines of fixed height, so that no state or countdown can move what is below. */
  .sale { display: grid; grid-template-rows: 1.5em 1.5em; line-height: 1.5; white-space: nowrap; }
  .sale > * { overflow: hidden; text-overflow: ellipsis; }
  [part~="state"] { font-weight: 700; }
  [part~="state"]:is([part~="open"], [part~="entries_open"], [part~="presale"]) { color: var(--accent); }
  [part~="state"]:is([part~="paused"], [part~="not_live"]), [part~="unsure"], [part~="outage"] { color: var(--warning); }
  [part~="state"]:is([part~="sold_out"], [part~="halted"]), [part~="refused"], [part~="action"][part~="danger"] { color: var(--bad); }

  legend { margin-bottom: 0.25em; }
  [part~="variants"] { display: grid; grid-template-columns: repeat(auto-fill, minmax(5em, 1fr)); gap: 0.4em; }
  [part~="variant"] {
    position: relative;
    display: grid;
    grid-template-columns: 100%;
    padding: 0.35em;
    border: 1px solid var(--edge);
    border-radius: var(--radius);
    text-align: center;
  }
  [part~="variant"] input { position: absolute; inset: 0; width: 100%; height: 100%; opacity: 0; cursor: pointer; }
  [part~="variant"] bdi { font-weight: 600; }
  [part~="variant"] small { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
  [part~="unavailable"] { border-style: dashed; }
  [part~="chosen"] { border-color: var(--accent); outline: 2px solid var(--accent); outline-offset: -2px; }
  [part~="variant"]:has(:disabled):not([part~="chosen"]) { opacity: 0.5; }
  .field { display: grid; grid-template-columns: 100%; gap: 0.25em; }
  .idle { visibility: hidden; }

  [part~="input"], button, a {
    min-height: 2.75em;
    padding: 0 0.9em;
    border: 1px solid var(--edge);
    border-radius: var(--radius);
    background: none;
    color: inherit;
    font: inherit;
  }
  option { background: Canvas; color: CanvasText; }
  button, a { display: grid; place-items: center; text-decoration: none; cursor: pointer; touch-action: manipulation; }
  [part~="buy"], [part~="pay"] { border-color: transparent; background: var(--wash); font-weight: 700; }
  [part~="inviting"], [part~="pay"] { background: var(--accent); color: var(--on-accent); }
  [part~="pay"] { flex: 1 0 100%; }
  [aria-disabled="true"] { cursor: default; }
  .under { display: grid; justify-items: start; }

  [part~="order"] { display: grid; grid-template-columns: 100%; gap: 0.4em; padding: 0.9em; border: 1px solid var(--wash); border-radius: var(--radius); }
  [part~="order"][part~="held"] { border-color: var(--accent); }
  [part~="order"]:is([part~="held"], [part~="confirmed"]) [part~="status"] { color: var(--accent); }
  [part~="progress"] { font-size: 1.25em; }
  .actions { display: flex; flex-wrap: wrap; gap: 0.5em; margin: 0.25em 0; }

  summary { padding: 0.25em 0; cursor: pointer; }
  dt, details p { margin-top: 0.6em; }
  dd { font: 0.875em ui-monospace, monospace; }
`);
