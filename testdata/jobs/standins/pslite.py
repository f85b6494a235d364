#!/usr/bin/env python3
"""A stand-in for a ps-lite program, which neither conda-forge nor Debian packages.

It reads the variables that ps-lite reads and meets as ps-lite does, over plain
TCP in place of ZeroMQ: each node binds a port and announces it to the scheduler,
which waits for all and sends out the list. Each worker then pushes 1 to every
server. A server prints "sum <n>", and the scheduler "<w> workers and <s> servers".
"""
import json
import os
import socket
import time

role = os.environ["DMLC_ROLE"]
root = os.environ["DMLC_PS_ROOT_URI"], int(os.environ["DMLC_PS_ROOT_PORT"])
workers, servers = int(os.environ["DMLC_NUM_WORKER"]), int(os.environ["DMLC_NUM_SERVER"])


def send(peer, value):
    peer.sendall(json.dumps(value).encode() + b"\n")


def receive(peer):
    return json.loads(peer.makefile().readline())


def dial(address):
    while True:  # as ZeroMQ does
        try:
            return socket.create_connection(tuple(address))
        except ConnectionRefusedError:
            time.sleep(0.05)


def schedule():
    listener = socket.create_server(("", root[1]))
    peers = [listener.accept()[0] for _ in range(workers + servers)]
    nodes = [receive(peer) for peer in peers]
    roles = [node["role"] for node in nodes]
    print(f"{roles.count('worker')} workers and {roles.count('server')} servers")
    for peer in peers:
        send(peer, nodes)
    for peer in peers:
        peer.recv(1)


def take_part():
    listener = socket.create_server(("", int(os.environ.get("PORT", 0))))
    with dial(root) as scheduler:
        send(scheduler, {"role": role, "address": [os.environ["DMLC_NODE_HOST"], listener.getsockname()[1]]})
        nodes = receive(scheduler)
        if role == "server":
            pushers = [listener.accept()[0] for _ in range(workers)]
            print("sum", sum(receive(pusher) for pusher in pushers))
            return
        pushes = [dial(node["address"]) for node in nodes if node["role"] == "server"]
        for server in pushes:
            send(server, 1)
        for server in pushes:
            server.recv(1)


schedule() if role == "scheduler" else take_part()
