#include "tests/report/browser.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/process.h"

#define PATIENCE_SECONDS 120

struct browser {
    FILE *link;
    int last_id;
    const char *session;
};

static int far_end;

/* Chromium reads commands from descriptor 3, and answers on 4. */
static void hand_over_link(void)
{
    int link = fcntl(far_end, F_DUPFD_CLOEXEC, 5);

    dup2(link, 3);
    dup2(link, 4);
}

static void release(void *json)
{
    json_decref(json);
}

/* Takes @parameters, and returns the result. A message ends with a zero byte. */
static json_t *call(struct browser *browser, const char *method, json_t *parameters)
{
    json_auto_t *request = json_pack("{si ss so ss*}", "id", ++browser->last_id, "method", method,
                                     "params", parameters, "sessionId", browser->session);
    const char *message = check_defer(free, json_dumps(request, JSON_COMPACT));

    REQUIRE(send(fileno(browser->link), message, strlen(message) + 1, MSG_NOSIGNAL) > 0);
    for (;;) {
        char *line = NULL;
        size_t capacity = 0;
        ssize_t length = getdelim(&line, &capacity, '\0', browser->link);

        check_defer(free, line);
        REQUIRE_THAT(length > 0, "no answer to %s", message);

        json_t *answer = check_defer(release, json_loads(line, 0, NULL));
        json_t *result = json_object_get(answer, "result");

        CHECK_THAT(!strstr(line, "{\"method\":\"Runtime.exceptionThrown\""), "%s", line);
        if (json_integer_value(json_object_get(answer, "id")) != browser->last_id)
            continue;
        REQUIRE_THAT(result && !json_object_get(result, "exceptionDetails"), "%s gave %s", message,
                     line);
        return result;
    }
}

static const char *member(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void close_link(void *link)
{
    fclose(link);
}

static FILE *launch(void)
{
    const char *chromium = needed_program("chromium");
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    struct child_options options = {
        .setup = hand_over_link,
        .env = ARGV(text("HOME=%s", scratch("")), text("TMPDIR=%s", scratch("")))};
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    far_end = ends[1];
    child_start(ARGV(chromium, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                     "--disable-background-networking", "--disable-component-update",
                     "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                     "--remote-debugging-pipe", "--window-size=1200,900",
                     text("--user-data-dir=%s", scratch("chromium")), "about:blank",
                     geteuid() == 0 ? "--no-sandbox" : NULL),
                &options);
    close(ends[1]);
    return check_defer(close_link, fdopen(ends[0], "r"));
}

struct browser *browser_open(const char *path)
{
    struct browser *browser = check_defer(g_free, g_new0(struct browser, 1));

    browser->link = launch();

    json_t *target = call(browser, "Target.createTarget", json_pack("{ss}", "url", "about:blank"));
    json_t *session =
        call(browser, "Target.attachToTarget",
             json_pack("{ss sb}", "targetId", member(target, "targetId"), "flatten", true));

    browser->session = member(session, "sessionId");
    call(browser, "Runtime.enable", json_object());
    call(browser, "Emulation.setFocusEmulationEnabled", json_pack("{sb}", "enabled", true));
    browser_visit(browser, path);
    return browser;
}

void browser_visit(struct browser *browser, const char *path)
{
    /* The query tells this visit from an earlier one to the same file. */
    const char *query = text("?%d", browser->last_id);
    const char *url = check_defer(g_free, g_filename_to_uri(path, NULL, NULL));

    call(browser, "Page.navigate", json_pack("{ss}", "url", text("%s%s", url, query)));
    WAIT_UNTIL(!strcmp(browser_ask(browser, "location.search + document.readyState"),
                       text("%scomplete", query)));
}

void browser_resize(struct browser *browser, int width)
{
    call(browser, "Emulation.setDeviceMetricsOverride",
         json_pack("{si si si sb}", "width", width, "height", 900, "deviceScaleFactor", 1, "mobile",
                   false));
    WAIT_UNTIL(!strcmp(browser_ask(browser, "innerWidth"), text("%d", width)));
}

const char *browser_ask(struct browser *browser, const char *expression)
{
    json_t *answer = call(browser, "Runtime.evaluate",
                          json_pack("{ss}", "expression", text("String(%s)", expression)));

    return member(json_object_get(answer, "result"), "value");
}

const char *browser_text(struct browser *browser, const char *selector)
{
    return browser_ask(browser, text("document.querySelector('%s').innerText", selector));
}

void browser_drag(struct browser *browser, const char *selector, double from, double to, int down)
{
    const char *element = text("document.querySelector('%s')", selector);
    const char *box = browser_ask(
        browser, text("(e => (e.scrollIntoView({block: 'nearest'}), (b => [b.x, b.y, b.width]"
                      ".join(' '))(e.getBoundingClientRect())))(%s)",
                      element));
    char *rest;
    double left = strtod(box, &rest), top = strtod(rest, &rest), width = strtod(rest, NULL);

    for (int released = 0; released <= 1; released++)
        call(browser, "Input.dispatchMouseEvent",
             json_pack("{ss sf sf ss si}", "type", released ? "mouseReleased" : "mousePressed", "x",
                       left + width * (released ? to : from), "y", top + down, "button", "left",
                       "clickCount", 1));
}

void browser_click(struct browser *browser, const char *selector, double across, int down)
{
    browser_drag(browser, selector, across, across, down);
}

void browser_type(struct browser *browser, const char *characters)
{
    call(browser, "Input.insertText", json_pack("{ss}", "text", characters));
}

void browser_press(struct browser *browser, const char *key, int key_code)
{
    for (const char *const *type = ARGV("keyDown", "keyUp"); *type; type++)
        call(browser, "Input.dispatchKeyEvent",
             json_pack("{ss ss si ss}", "type", *type, "key", key, "windowsVirtualKeyCode",
                       key_code, "text", key_code == '\r' ? "\r" : ""));
}

void browser_prefer(struct browser *browser, const char *scheme)
{
    call(browser, "Emulation.setEmulatedMedia",
         json_pack("{s[{ss ss}]}", "features", "name", "prefers-color-scheme", "value", scheme));
}
