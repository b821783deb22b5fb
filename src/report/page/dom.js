/* Builds the page's elements. Text goes in only as text nodes, so no name can become markup. */
/* exported element, make, fill, button, card, hint, noteLine, key, stackedBar */
'use strict';

const element = (id) => document.getElementById(id);

/* Children may be nested lists, and those that are false or empty are left out. */
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) parent.append(child);
  return parent;
}

/* @spelling is a tag with its classes, as in 'td.name'. */
function make(spelling, properties, ...children) {
  const [tag, ...classes] = spelling.split('.');
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes);
  return fill(made, children);
}

const button = (id, label, onclick) => make('button.action', { id, onclick }, label);
const hint = (...text) => make('p.hint', {}, text);
const card = (id, title, ...body) => make('section.card', { id }, make('h2', {}, title), body);

function noteLine({ warns, text, remedy }) {
  return make(warns ? 'p.note.warning' : 'p.note', {},
    make('strong', {}, warns ? 'Warning: ' : 'Note: '), text,
    remedy && make('span.remedy', {}, 'What to do: ', make('code', {}, remedy)));
}

/* A key to colours. Each entry is a class and its meaning. */
function key(entries) {
  return make('p.key', {}, entries.map(([colour, meaning]) =>
    make('span', {}, make(`i.${colour}`), meaning)));
}

/* Each part has the class of its colour, a share from 0 to 1, and a title. */
function stackedBar(parts) {
  const bar = make('div.stack', {}, parts.map(({ colour, share, title }) => {
    const part = make(`span.${colour}`, { title }, share >= 0.15 && `${Math.round(100 * share)}%`);
    part.style.width = `${100 * share}%`;
    return part;
  }));
  bar.setAttribute('role', 'img');
  bar.setAttribute('aria-label', parts.map(({ title }) => title).join('; '));
  return bar;
}
