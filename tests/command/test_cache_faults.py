"""Whatever happens to the cache, the job gets the right answer."""

import json
import os
import random
import signal
import time

import pytest

from catalogue.small import ANSWER, CALL, MANY, all_right
from harness.command import BIN, Outcome, lines
from harness.compiler import WatchedCompiler, wait_until


def entries(kiln):
    return sorted(kiln.cache.glob("v1/??/*.kiln"))


def flip_a_bit(content, rng=random):
    at = rng.randrange(len(content))
    return content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]


DAMAGE = {
    "truncated": lambda content, rng: content[: rng.randrange(len(content))],
    "emptied": lambda content, rng: b"",
    "flipped": flip_a_bit,
}


def finish(process):
    out, err = process.communicate(timeout=300)
    return Outcome(process.returncode, out.decode(), err.decode())


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_rebuilt_once(cold_kiln, damage):
    cold_kiln.run(CALL)
    (entry,) = entries(cold_kiln)
    entry.write_bytes(DAMAGE[damage](entry.read_bytes(), random.Random(1)))
    for rebuilds in (1, 0):
        outcome = cold_kiln.run(CALL)
        assert (outcome.data, outcome.json["stats"]["compiled"]) == (ANSWER, rebuilds)
        assert outcome.stderr.count("warning") == rebuilds


@pytest.mark.parametrize("kill", [False, True])
def test_16_cold_processes_share_one_compile(cold_kiln, kill):
    compiler = WatchedCompiler(cold_kiln)
    (cold_kiln.folder / "r.json").write_text(json.dumps(CALL))
    compiler.hold()
    processes = [cold_kiln.start("run", "r.json") for _ in range(16)]
    wait_until(compiler.callers)
    killed = compiler.callers()[0] if kill else None
    if kill:
        os.kill(killed, signal.SIGKILL)
        wait_until(lambda: len(compiler.callers()) == 2)
    compiler.release()
    outcomes = [(process.pid, finish(process)) for process in processes]
    assert [outcome.data for pid, outcome in outcomes if pid != killed] == [ANSWER] * (16 - kill)
    assert len(compiler.callers()) == 1 + kill
    assert not list(cold_kiln.cache.glob("v1/work/*"))


def faulty(fault):
    return {"LD_PRELOAD": BIN / "libfaulty_disk.so", "KILN_TEST_FAULT": fault}


def test_locks_that_do_nothing_and_files_that_do_not_appear(cold_kiln):
    assert all_right(MANY[:2], cold_kiln.run(lines(MANY[:2]), "--lines", env=faulty("nfs"))) == 2
    assert not entries(cold_kiln)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"KILN_CACHE_DIR": None, "HOME": None, "XDG_CACHE_HOME": None}, "HOME"),
        ({"KILN_CACHE_DIR": "/dev/null/cache"}, "Not a directory"),
        (faulty("read_only"), "Read-only file system"),
        (faulty("full"), "No space left"),
    ],
)
def test_a_cache_that_cannot_be_written_costs_one_warning(cold_kiln, env, cause):
    outcome = cold_kiln.run(lines(MANY[:2]), "--lines", env=env)
    assert all_right(MANY[:2], outcome) == 2
    assert outcome.stderr.count("warning") == 1
    assert cause in outcome.stderr
    assert not list(cold_kiln.cache.glob("v1/work/*"))


def test_a_warm_read_only_cache_still_hits(cold_kiln):
    cold_kiln.run(CALL)
    outcome = cold_kiln.run(CALL, env=faulty("read_only"))
    assert (outcome.json["stats"]["compiled"], outcome.stderr) == (0, "")


def test_what_a_killed_writer_left_is_cleaned_up(cold_kiln):
    work = cold_kiln.cache / "v1" / "work"
    work.mkdir(parents=True)
    for name in ("dead.kiln-tmp", "dead.kiln-lock", "mine.txt"):
        (work / name).touch()
        os.utime(work / name, (time.time() - 3600,) * 2)
    (work / "live.kiln-tmp").touch()
    cold_kiln.run(CALL)
    assert sorted(path.name for path in work.iterdir()) == ["live.kiln-tmp", "mine.txt"]


def test_kills_and_corruption_among_16_processes(cold_kiln, full):
    """Each process that finishes is followed by one kill and one corruption."""
    rng = random.Random(0)
    cold_kiln.env["TMPDIR"] = str(cold_kiln.folder)
    running = {}

    def start():
        requests = rng.sample(MANY, 3)
        file = cold_kiln.folder / f"{rng.getrandbits(64)}.jsonl"
        file.write_text(lines(requests))
        running[cold_kiln.start("run", file, "--cache-size", "150K")] = requests

    for _ in range(500 if full else 20):
        while len(running) < 16:
            start()
        wait_until(lambda: any(process.poll() is not None for process in running))
        survivor = next(process for process in running if process.poll() is not None)
        all_right(running.pop(survivor), finish(survivor))

        start()
        victim = rng.choice(
            [process for process in running if process.poll() is None] or list(running)
        )
        victim.kill()
        victim.communicate()
        del running[victim]
        try:
            file = rng.choice([*entries(cold_kiln), cold_kiln.cache / "v1" / "ledger.kiln-size"])
            file.write_bytes(rng.choice(list(DAMAGE.values()))(file.read_bytes() or b"?", rng))
        except FileNotFoundError:
            pass  # Evicted meanwhile.
    for process, requests in running.items():
        all_right(requests, finish(process))
