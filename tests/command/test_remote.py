"""The remote store, against a real redis-server and against broken servers, all on loopback."""

import contextlib
import shutil
import socket
import subprocess
import threading
import time

import pytest

from catalogue.own_operators import write_transpose
from catalogue.small import CALL, MANY, all_right
from harness.command import Service, lines, require_compiler
from harness.compiler import wait_until

PASSWORD = "p@ss/word"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Redis:
    def __init__(self, folder, *more):
        self.port = free_port()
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
        self.command = ["redis-server", *options, "--dir", folder, *map(str, more)]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        wait_until(lambda: self("PING") == ["PONG"])

    def stop(self):
        self.process.kill()
        self.process.wait()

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
    server.stop()


@pytest.fixture
def cluster(tmp_path):
    """Two nodes. The second has every slot."""
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with contextlib.ExitStack() as stack:
        nodes = []
        for name in ("first", "second"):
            bus = free_port()
            options = ["--cluster-enabled", "yes", "--cluster-config-file", name]
            nodes.append(Redis(tmp_path, *options, "--cluster-port", bus))
            stack.callback(nodes[-1].stop)
        nodes[1]("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
        nodes[0]("CLUSTER", "MEET", "127.0.0.1", str(nodes[1].port), str(bus))
        wait_until(lambda: all("cluster_state:ok" in node("CLUSTER", "INFO") for node in nodes))
        yield nodes


def machine(kiln, url, requests=(CALL,)):
    """A run with no cache of its own: the number of compiles, and the warnings."""
    outcome = kiln.run(lines(requests), "--lines", "--remote", url, "--cache-dir", "")
    return all_right(requests, outcome), outcome.stderr.splitlines()


def test_one_machines_compile_is_a_hit_on_another(cold_kiln, redis):
    assert machine(cold_kiln, redis.url()) == (1, [])
    assert machine(cold_kiln, redis.url()) == (0, [])
    assert all_right([CALL], cold_kiln.run(CALL, "--remote", redis.url(), "--no-compile")) == 0
    assert all_right([CALL], cold_kiln.run(CALL)) == 0  # The hit was kept on disk.


def test_a_users_operator_is_a_hit_from_another_checkout(cold_kiln, redis):
    for number, compiled in enumerate((1, 0)):
        definition = write_transpose(cold_kiln.folder / f"checkout {number}")
        request = {"define": str(definition), "op": "my.scaled_transpose", "inputs": [[[1, 2]]]}
        outcome = cold_kiln.run(request, "--remote", redis.url(), "--cache-dir", f"cache {number}")
        assert (outcome.data, outcome.json["stats"]["compiled"]) == ([1, 2], compiled)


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


def busy(redis):
    redis("CONFIG", "SET", "busy-reply-threshold", "1")
    with socket.create_connection(("127.0.0.1", redis.port)) as connection:
        connection.sendall(f'AUTH {PASSWORD}\r\nEVAL "while true do end" 0\r\n'.encode())
        wait_until(lambda: "BUSY" in redis("PING"))


def replica(redis, serves_stale):
    redis("CONFIG", "SET", "replica-serve-stale-data", serves_stale)
    redis("REPLICAOF", "127.0.0.1", str(free_port()))


def setting(name, value):
    return lambda redis: redis("CONFIG", "SET", name, value)


def promote(redis):
    redis("REPLICAOF", "NO", "ONE")


def interrupt(redis):
    redis("SCRIPT", "KILL")
    wait_until(lambda: redis("PING") == ["PONG"])


# What the warning says, how it begins and how it ends.
PASSING = {
    "NOREPLICAS": (setting("min-replicas-to-write", "1"), setting("min-replicas-to-write", "0")),
    "OOM": (setting("maxmemory", "1"), setting("maxmemory", "0")),
    "READONLY": (lambda redis: replica(redis, "yes"), promote),
    "MASTERDOWN": (lambda redis: replica(redis, "no"), promote),
    "BUSY": (busy, interrupt),
    "refused": (Redis.stop, Redis.start),
}


@pytest.mark.parametrize("trouble", PASSING)
def test_saving_goes_on_once_a_trouble_has_passed(kiln, redis, trouble):
    begin, end = PASSING[trouble]
    url = redis.url("host_kernels=1&timeout_ms=5000")
    with kiln.start("run", "-", "--lines", "--remote", url, "--cache-dir", "") as process:
        for request, then in ((MANY[0], begin), (MANY[1], end)):
            process.stdin.write(lines([request]).encode())
            process.stdin.flush()
            assert b"outputs" in process.stdout.readline()
            then(redis)
        redis("FLUSHALL")
        (warning,) = process.communicate(lines([MANY[2]]).encode())[1].decode().splitlines()
    assert trouble in warning
    assert redis("DBSIZE") == ["1"]


def test_a_server_that_is_loading_is_asked_again(kiln):
    commands = []

    def serve():
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            while count := stream.readline()[1:]:
                words = [stream.read(int(stream.readline()[1:]) + 2) for _ in range(int(count))]
                commands.append(words[0].strip())
                connection.send(b"$-1\r\n" if commands[1:] else b"-LOADING the dataset\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        url = f"redis://127.0.0.1:{listener.getsockname()[1]}?host_kernels=1&timeout_ms=5000"
        _, (warning,) = machine(kiln, url)
    assert ("LOADING" in warning, commands[-1]) == (True, b"SET")


def test_a_cluster_is_followed_to_the_node_that_has_the_key(kiln, cluster):
    first, second = cluster
    assert machine(kiln, first.url()) == (1, [])
    assert machine(kiln, first.url()) == (0, [])

    # While the key's slot is on the move, its owner answers with ASK.
    (slot,) = second("CLUSTER", "KEYSLOT", *second("KEYS", "*"))
    second("FLUSHALL")
    first("CLUSTER", "SETSLOT", slot, "IMPORTING", *second("CLUSTER", "MYID"))
    wait_until(
        lambda: second("CLUSTER", "SETSLOT", slot, "MIGRATING", *first("CLUSTER", "MYID")) == ["OK"]
    )
    assert machine(kiln, first.url()) == (1, [])
    assert machine(kiln, first.url()) == (0, [])
    assert (first("DBSIZE"), second("DBSIZE")) == (["1"], ["0"])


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
    redis.stop()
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
