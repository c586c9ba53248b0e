"""The remote store, against a real redis-server and against broken servers, all on loopback."""

import contextlib
import shutil
import socket
import subprocess
import threading
import time

import pytest

from catalogue.small import CALL, MANY, all_right
from harness.command import Service, lines, require_compiler
from harness.compiler import wait_until

PASSWORD = "p@ss/word"


class Redis:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        options = [
            "--port",
            str(self.port),
            "--bind",
            "127.0.0.1",
            "--requirepass",
            PASSWORD,
            "--save",
            "",
        ]
        self.process = subprocess.Popen(
            ["redis-server", *options], cwd=folder, stdout=subprocess.DEVNULL
        )
        wait_until(lambda: self("PING") == ["PONG"])

    def __call__(self, *words):
        command = ["redis-cli", "-h", "127.0.0.1", "-p", str(self.port), "-a", PASSWORD, *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.split()

    def url(self, settings="host_kernels=1", password="p%40ss%2Fword"):
        return f"redis://:{password}@127.0.0.1:{self.port}?{settings}"


@pytest.fixture(autouse=True)
def built_with_redis(kiln):
    if "no remote store" in kiln.run("", "--remote", "redis://127.0.0.1:1").stderr:
        pytest.skip("Kiln was built without hiredis")


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    server = Redis(tmp_path)
    yield server
    server.process.kill()
    server.process.wait()


def machine(kiln, url, requests=(CALL,)):
    """A run with no cache of its own: the number of compiles, and the warnings."""
    outcome = kiln.run(lines(requests), "--lines", "--remote", url, "--cache-dir", "")
    return all_right(requests, outcome), outcome.stderr.splitlines()


def test_one_machines_compile_is_a_hit_on_another(cold_kiln, redis):
    assert machine(cold_kiln, redis.url()) == (1, [])
    assert machine(cold_kiln, redis.url()) == (0, [])
    assert all_right([CALL], cold_kiln.run(CALL, "--remote", redis.url(), "--no-compile")) == 0
    assert all_right([CALL], cold_kiln.run(CALL)) == 0  # The hit was kept on disk.


def test_gpu_kernels_are_shared_even_from_a_warm_cache(cold_kiln, redis):
    require_compiler("sm_90")
    for more, compiled in (
        ([], 3),
        (["--remote", redis.url("")], 0),
        (["--remote", redis.url(""), "--cache-dir", ""], 0),
    ):
        assert (
            cold_kiln("warm", "-", "--target", "sm_90", *more, stdin=CALL).json["compiled"]
            == compiled
        )


def test_host_kernels_are_not_shared_unless_asked(kiln, redis):
    machine(kiln, redis.url(""))
    assert redis("DBSIZE") == ["0"]
    machine(kiln, redis.url())
    assert machine(kiln, redis.url("")) == (1, [])


def test_read_only(kiln, redis):
    machine(kiln, redis.url())
    assert machine(kiln, redis.url("host_kernels=1&read_only=1"), [CALL, MANY[0]]) == (1, [])
    assert redis("DBSIZE") == ["1"]


def test_a_server_that_refuses_writes_is_still_read(kiln, redis):
    machine(kiln, redis.url())
    redis("ACL", "SETUSER", "default", "-set")
    compiled, (warning,) = machine(kiln, redis.url(), [*MANY[:2], CALL])
    assert compiled == 2
    assert "not being saved" in warning


def test_entries_expire_counting_from_their_last_use(kiln, redis):
    for seconds in (1000, 5000):
        machine(kiln, redis.url(f"host_kernels=1&expiry_s={seconds}"))
        assert seconds - 500 < int(redis("TTL", *redis("KEYS", "*"))[0]) <= seconds


def test_a_wrong_password_is_one_warning_that_does_not_show_it(kiln, redis):
    compiled, (warning,) = machine(kiln, redis.url(password="hunter2"), MANY[:2])
    assert compiled == 2
    assert "refused the password" in warning
    assert "hunter2" not in warning


def test_a_damaged_entry_is_replaced(kiln, redis):
    machine(kiln, redis.url())
    redis("SETRANGE", *redis("KEYS", "*"), "2000", "damage")
    compiled, (warning,) = machine(kiln, redis.url())
    assert (compiled, "checksum" in warning) == (1, True)
    assert machine(kiln, redis.url()) == (0, [])


def test_a_closed_connection_is_opened_again(kiln, redis):
    machine(kiln, redis.url(), MANY[:2])
    service = Service(kiln, "--remote", redis.url(), "--cache-dir", "")
    for request in MANY[:2]:
        assert service(request)["stats"]["compiled"] == 0
        redis("CLIENT", "KILL", "TYPE", "normal")
    service.close()


def drip(connection):
    connection.send(b"$99999\r\n")
    while True:
        connection.send(b"x")
        time.sleep(0.02)


BROKEN = {
    "silent": lambda connection: None,
    "dripping": drip,
    "hanging up": lambda connection: connection.close(),
    "not redis": lambda connection: connection.send(b"HTTP/1.1 400 Bad Request\r\n\r\n"),
}


@pytest.mark.parametrize("behaviour", BROKEN)
def test_a_broken_server_is_tried_once(kiln, behaviour):
    connections = []

    def serve():
        while True:
            connections.append(listener.accept()[0])
            with contextlib.suppress(OSError):
                BROKEN[behaviour](connections[-1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        url = f"redis://127.0.0.1:{listener.getsockname()[1]}?host_kernels=1&timeout_ms=200"
        compiled, (warning,) = machine(kiln, url, MANY[:3])
    assert (compiled, len(connections)) == (3, 1)
    assert "going on without the remote store" in warning


def test_a_dead_server_is_one_warning(kiln, redis):
    redis.process.kill()
    redis.process.wait()
    compiled, (warning,) = machine(kiln, redis.url(), MANY[:2])
    assert (compiled, "refused" in warning) == (2, True)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://x", "redis://"),
        ("redis://:secret@127.0.0.1:0", "the port"),
        ("redis://127.0.0.1?ttl=1", "expiry_s"),
    ],
)
def test_a_bad_address(kiln, url, cause):
    outcome = kiln.run(CALL, "--remote", url)
    assert (outcome.status, cause in outcome.stderr, "secret" in outcome.stderr) == (2, True, False)
