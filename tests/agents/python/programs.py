"""Real libraries at work: programs.py flask|numpy. Each says "ready", and goes on for ever."""
import http.client
import logging
import os
import sys


def serve():
    import flask
    import werkzeug.serving

    app = flask.Flask(__name__)
    page = app.jinja_env.from_string("{% for row in rows %}<li>{{ row.name }}{% endfor %}")

    @app.route("/stock/<int:count>")
    def stock(count):
        return page.render(rows=[{"name": f"<{n}>"} for n in range(count)])

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True)
    if not os.fork():
        while True:
            client = http.client.HTTPConnection("127.0.0.1", server.port)
            client.request("GET", "/stock/2000")
            client.getresponse().read()
    print("ready", flush=True)
    server.serve_forever()


def compute():
    import numpy

    def multiply(matrix):
        return matrix @ matrix

    def order(matrix):
        return numpy.sort(matrix, axis=None)

    matrix = numpy.random.default_rng(1).random((300, 300))
    print("ready", flush=True)
    while True:
        multiply(matrix)
        order(matrix)


{"flask": serve, "numpy": compute}[sys.argv[1]]()
