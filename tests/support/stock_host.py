"""The process that runs TensorFlow's own servers for `stock.py`.

Each line of input is a request in JSON, and gets one line in reply.
"""

import json
import os
import sys
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import service_config_pb2

service = tf.data.experimental.service

KINDS = {
    "dispatcher": (service.DispatchServer, service_config_pb2.DispatcherConfig),
    "worker": (service.WorkerServer, service_config_pb2.WorkerConfig),
}


def main() -> None:
    servers: dict[int, Any] = {}

    def start(kind: str, config: dict[str, Any]) -> int:
        server_class, config_class = KINDS[kind]
        server = server_class(config_class(**config))
        port = int(server._address.rpartition(":")[2])
        servers[port] = server
        return port

    for line in sys.stdin:
        request = json.loads(line)
        reply: dict[str, Any]
        try:
            if "stop" in request:
                servers.pop(request["stop"]).stop()
                reply = {}
            else:
                reply = {"port": start(**request)}
        except (RuntimeError, ValueError, tf.errors.OpError) as error:
            reply = {"error": str(error)}
        print(json.dumps(reply), flush=True)
    os._exit(0)  # Servers that are left could take long to stop.


if __name__ == "__main__":
    main()
