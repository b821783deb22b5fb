// Zooms and searches the picture of flame_svg.c, in a file of its own or within a page.
'use strict';
(() => {
  const MARGIN = 10, LETTER = 7.3, PADDING = 3, BOX = 220;
  const HELP = 'Click, or use the arrows and Enter, to zoom. Esc zooms out. / searches.';
  const svg = document.querySelector('svg.flame');
  const status = svg.querySelector('.status');
  const frames = Array.from(svg.querySelectorAll('g'), (element) => {
    const [depth, start, width] = element.dataset.span.split(' ').map(Number);
    const [title, rect, label] = element.children;
    return {element, title, rect, label, depth, start, width, name: element.dataset.name};
  }).sort((a, b) => a.start - b.start || a.depth - b.depth);
  if (!frames.length) return;

  const root = frames[0];
  const box = document.createElementNS('http://www.w3.org/1999/xhtml', 'input');
  let zoomed = root, chosen = root, message = HELP;

  const holds = (outer, inner) => outer.depth <= inner.depth && outer.start <= inner.start &&
      inner.start < outer.start + outer.width;

  function shortened(name, room) {
    const letters = Array.from(name);
    if (letters.length <= room) return name;
    return room > 2 ? letters.slice(0, room - 1).join('') + '\u2026' : '';
  }

  function draw() {
    const full = svg.parentElement ? svg.parentElement.clientWidth : svg.getBoundingClientRect().width;
    const scale = (full - 2 * MARGIN) / zoomed.width;

    for (const frame of frames) {
      const inside = holds(zoomed, frame), above = !inside && holds(frame, zoomed);
      frame.element.style.display = inside || above ? '' : 'none';
      frame.element.classList.toggle('above', above);
      if (!inside && !above) continue;

      const x = MARGIN + (above ? 0 : (frame.start - zoomed.start) * scale);
      const width = (above ? zoomed : frame).width * scale;
      frame.rect.setAttribute('x', x);
      frame.rect.setAttribute('width', width);
      frame.label.setAttribute('x', x + PADDING);
      frame.label.textContent = shortened(frame.name, Math.floor((width - 2 * PADDING) / LETTER));
    }
  }

  function choose(frame) {
    chosen.element.classList.remove('chosen');
    chosen = frame;
    chosen.element.classList.add('chosen');
    status.textContent = frame.title.textContent;
  }

  function zoom(frame) {
    zoomed = frame;
    choose(frame);
    draw();
  }

  // A text, or a /regular expression/. One that is not yet valid counts as a text.
  function matcher(query) {
    try {
      const pattern = /^\/.+\/$/.test(query) && new RegExp(query.slice(1, -1));
      if (pattern) return (name) => pattern.test(name);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
    return (name) => name.toLowerCase().includes(query.toLowerCase());
  }

  function search() {
    const matches = matcher(box.value);
    let covered = 0, end = 0;

    for (const frame of frames) {
      const found = box.value !== '' && frame !== root && matches(frame.name);
      frame.element.classList.toggle('found', found);
      if (found && frame.start >= end) {
        covered += frame.width;
        end = frame.start + frame.width;
      }
    }
    const share = (100 * covered / root.width).toFixed(1);
    message = box.value ? `${svg.dataset.omits === '1' ? 'At least ' : ''}${share}% match` : HELP;
    status.textContent = message;
  }

  function neighbour(key) {
    const shown = frames.filter((frame) => !frame.element.style.display);
    const row = (step) => shown.filter((frame) => frame.depth === chosen.depth + step);

    switch (key) {
      case 'ArrowUp': return row(-1).find((frame) => holds(frame, chosen));
      case 'ArrowDown':
        return row(1).filter((frame) => holds(chosen, frame)).sort((a, b) => b.width - a.width)[0];
      case 'ArrowLeft': return row(0).filter((frame) => frame.start < chosen.start).pop();
      default: return row(0).find((frame) => frame.start > chosen.start);
    }
  }

  function press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === box) {
      if (event.key === 'Escape') box.value = '';
      if (event.key === 'Escape' || event.key === 'Enter') box.blur();
      search();
      return;
    }
    if (event.key === '/') box.focus();
    else if (event.key === 'Escape') zoom(root);
    else if (event.key === 'Enter') zoom(chosen);
    else if (event.key.startsWith('Arrow')) choose(neighbour(event.key) || chosen);
    else return;
    if (event.key !== '/') chosen.rect.scrollIntoView({block: 'nearest'});
    event.preventDefault();
  }

  const holder = document.createElementNS(svg.namespaceURI, 'foreignObject');
  for (const [name, value] of Object.entries({x: MARGIN, y: 65, width: BOX, height: 24}))
    holder.setAttribute(name, value);
  box.placeholder = 'Search: text or /pattern/';
  box.setAttribute('aria-label', 'Search');
  box.style.cssText = 'box-sizing: border-box; width: 100%; height: 100%';
  holder.append(box);
  svg.append(holder);
  status.setAttribute('x', BOX + 2 * MARGIN);
  svg.removeAttribute('viewBox');
  svg.setAttribute('width', '100%');

  for (const frame of frames) {
    frame.element.style.cursor = 'pointer';
    frame.element.addEventListener('click', () => zoom(frame));
    frame.element.addEventListener('mouseenter', () => (status.textContent = frame.title.textContent));
    frame.element.addEventListener('mouseleave', () => (status.textContent = message));
  }
  box.addEventListener('input', search);
  window.addEventListener('keydown', press);
  window.addEventListener('resize', draw);
  search();
  draw();
})();
