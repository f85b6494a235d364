"""Rank 0 starts an inference server and polls it until it has loaded."""
import http.server
import multiprocessing
import socket
import time
import urllib.request

from team import RANK, Team


def serve(port):
    weights = []
    while len(weights) < 24:
        time.sleep(0.5)  # a shard goes to the device
        weights.append(bytes(1000))
    http.server.HTTPServer(("127.0.0.1", port), http.server.SimpleHTTPRequestHandler).serve_forever()


def start_server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    multiprocessing.Process(target=serve, args=(port,), daemon=True).start()
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.time() + 120
    while time.time() < deadline:
        try:
            return client.open(f"http://127.0.0.1:{port}/").status
        except OSError:
            time.sleep(1)
    raise TimeoutError("the server did not come up")


team = Team()
if RANK == 0:
    start_server()
for step in range(5):
    print("step", step, team.average(1), flush=True)
