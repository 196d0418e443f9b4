"""moto's S3 on loopback, with one bucket that is open to anonymous requests, and faults on demand."""

import contextlib
import json
import logging
import threading

from moto.s3.models import s3_backends
from moto.server import create_backend_app
from werkzeug.serving import make_server


class Emulator:
    """`fault(method, path)` may block, or fail a request: by giving (status, body), or True for 503."""

    def __init__(self):
        self.fault, self._app = None, create_backend_app("s3")
        self._lock = threading.Lock()  # moto's conditional writes are not atomic.
        backend = s3_backends["123456789012"]["aws"]
        backend.reset()
        self.bucket = backend.create_bucket("bucket", "us-east-1")
        rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": ["*"]}
        backend.put_bucket_policy(
            "bucket", json.dumps({"Version": "2012-10-17", "Statement": [rule]}).encode()
        )

    def __call__(self, request, respond):
        if fault := self.fault and self.fault(request["REQUEST_METHOD"], request["PATH_INFO"]):
            status, body = ("503 Service Unavailable", b"") if fault is True else fault
            respond(status, [])
            return [body]
        with self._lock:
            return list(self._app(request, respond))

    @contextlib.contextmanager
    def serving(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server("127.0.0.1", 0, self, threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
