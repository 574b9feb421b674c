import hashlib
import shutil
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tf_tutorials import DataError, data
from tf_tutorials.data import downloads

CONTENT = bytes(range(256)) * 100


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        mode = self.server.response_mode
        if mode == "stalled":
            self.server.shutdown_event.wait()
            return
        body = b"<html>Please sign in</html>" if mode == "html" else CONTENT
        self.send_response(404 if mode == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        for start in range(0, len(body), 1600):
            self.wfile.write(body[start : start + 1600])
            if mode == "slow":  # 16 kB/s.
                time.sleep(0.1)
            elif mode == "truncated":
                return
            elif mode == "stalled_body":
                self.server.shutdown_event.wait()
                return

    def do_CONNECT(self):
        self.send_error(407)

    def log_message(self, *arguments):
        pass


def register_url(url):
    downloads.DOWNLOADS["file.bin"] = downloads.Download(url, hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def server(real_fetch, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.response_mode, server.request_count = "file", 0
        server.shutdown_event = threading.Event()
        register_url(f"http://127.0.0.1:{server.server_port}/file.bin")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown_event.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ("html", "wrong SHA-256 checksum"),
        ("missing", "HTTP 404 Not Found"),
        ("truncated", "1600 bytes read, 24000 more expected"),
        ("stalled", "timed out after 1 seconds"),
        ("stalled_body", "timed out after 1 seconds"),
    ],
)
def test_read_file_names_bad_response_without_caching_it(server, monkeypatch, mode, message):
    monkeypatch.setattr(downloads, "READ_TIMEOUT_SECONDS", 1)
    server.response_mode = mode
    with pytest.raises(downloads.DownloadError, match=message):
        downloads.read_file("file.bin")
    assert not list(downloads.get_cache_directory().rglob("*"))
    assert server.request_count == 1


def test_read_file_completes_steady_download_longer_than_timeout(server, monkeypatch):
    monkeypatch.setattr(downloads, "READ_TIMEOUT_SECONDS", 1)
    server.response_mode = "slow"  # Takes 1.6 s.
    assert downloads.read_file("file.bin") == CONTENT


def test_read_file_names_proxy_authentication(server, monkeypatch):
    address = f"127.0.0.1:{server.server_port}"
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("https_proxy", f"http://{address}")
    register_url(f"https://{address}/file.bin")
    with pytest.raises(downloads.DownloadError, match="407 Proxy Authentication Required"):
        downloads.read_file("file.bin")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to create a certificate")
def test_read_file_names_untrusted_certificate(server, monkeypatch):
    arguments = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *arguments.split(), *extension], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    register_url(f"https://127.0.0.1:{server.server_port}/file.bin")
    with pytest.raises(downloads.DownloadError, match=r"certificate verify failed: self.signed"):
        downloads.read_file("file.bin")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "cert.pem")
    assert downloads.read_file("file.bin") == CONTENT


def test_read_file_uses_cache_unless_corrupt(server, command):
    downloads.write_file(cached_path := downloads.get_cache_directory() / "file.bin", CONTENT)
    assert downloads.read_file("file.bin") == CONTENT
    cached_path.write_bytes(b"\xff" + CONTENT[1:])
    assert "corrupt" in command("data").stdout
    with pytest.raises(downloads.DownloadError, match=r"file\.bin is corrupt"):
        downloads.read_file("file.bin", offline=True)
    assert server.request_count == 0
    assert downloads.read_file("file.bin") == CONTENT == cached_path.read_bytes()


def test_fetch_option_populates_mirror_directory(server, command, monkeypatch):
    assert "missing" in command("data").stdout
    assert command("data", "--fetch", "--to", "class room").exit_code == 0
    (downloads.get_cache_directory() / "file.bin").unlink()
    monkeypatch.setenv(downloads.MIRROR_VARIABLE, "class room")
    assert downloads.read_file("file.bin") == CONTENT == Path("class room/file.bin").read_bytes()
    assert server.request_count == 1


@pytest.mark.parametrize("loader", [data.load_mnist, data.load_reviews, data.load_course_points])
def test_loader_raises_if_download_is_unavailable(loader, no_data):
    with pytest.raises(DataError, match=r"Put https://\S+ in .*TF_TUTORIALS_DATA"):
        loader()
