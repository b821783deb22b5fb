/* Headless Chromium, driven with real input events through its DevTools pipe. It has no network,
 * and belongs to the current test. */
#pragma once

struct browser;

/* An exception that a page does not catch fails the test. */
struct browser *browser_open(const char *path);
void browser_visit(struct browser *browser, const char *path);

/* The value of a JavaScript expression, as text. */
const char *browser_ask(struct browser *browser, const char *expression);
const char *browser_text(struct browser *browser, const char *selector);

/* Clicks @across of the way along an element, @down pixels below its top. */
void browser_click(struct browser *browser, const char *selector, double across, int down);
void browser_drag(struct browser *browser, const char *selector, double from, double to, int down);
void browser_type(struct browser *browser, const char *characters);
void browser_press(struct browser *browser, const char *key, int key_code);
void browser_prefer(struct browser *browser, const char *scheme); /* "light" or "dark" */
void browser_resize(struct browser *browser, int width);
