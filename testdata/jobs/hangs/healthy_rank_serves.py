"""Averaging in which rank 1 asks a slow judge that runs in a thread of rank 0."""
import http.client
import http.server
import threading
import time

import torch
import torch.distributed as dist


class Judge(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(12)
        self.send_response(204)
        self.end_headers()


dist.init_process_group("gloo")
port = [None]
if dist.get_rank() == 0:
    server = http.server.HTTPServer(("127.0.0.1", 0), Judge)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    port = [server.server_port]
dist.broadcast_object_list(port)
for step in range(20):
    time.sleep(0.1)
    if dist.get_rank() == 1 and step == 10:
        judge = http.client.HTTPConnection("127.0.0.1", port[0])
        judge.request("GET", "/score")
        judge.getresponse()
    dist.all_reduce(torch.ones(8))
dist.destroy_process_group()
