"""Reading inside TLS, against tshark. BENCH_TLS_TRACE names a folder with another trace in the same four files."""
import json
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from tests.bench.files import TABLE, measure
from tests.support import openssl, wire
from tests.support.harness import ROOT, SENSOR

if TYPE_CHECKING:
    from tests.bench.bench import Scores

NAME = "api.pkg.example"
CONNECTIONS, REQUESTS_EACH, PROMPT_SIZE, CANARIES, PLANT_EVERY = 400, 5, 95_000, 100, 100
REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 4000\r\n\r\n" + bytes(4000)
PCAP_HEADER_SIZE, SEGMENT_SIZE = 24, 1448


def made_up_text(chance: random.Random) -> str:
    """Words and the punctuation of code, some of which JSON must escape."""
    words = ["".join(chance.choices("abcdeefghiilmnooprsttu_", k=chance.randrange(2, 12))) for _ in range(4000)]
    return " ".join(chance.choices(words + 240 * ["\n", '"', "=", "{", "},"], k=500_000))


def own_sources() -> str:
    """Real code, whose long names look like base64 and whose lines end in escapes."""
    files = [path for part in ("sensor", "classify", "schema", "tools") for path in (ROOT / part).rglob("*.[ch]")]
    return "".join(path.read_text() for path in sorted(files))


def request(prompt: str) -> bytes:
    body = json.dumps({"model": "large", "input": prompt}).encode()
    return (f"POST /v1/responses HTTP/1.1\r\nHost: {NAME}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n").encode() + body


def make_trace(folder: Path, text: str | None = None) -> None:
    chance, peers, capture = random.Random(12), openssl.Peers(), wire.Capture()
    text, secrets = text or made_up_text(chance), [chance.randbytes(16).hex() for _ in range(CANARIES)]
    capture.lookup(NAME, wire.SERVER)
    with (folder / "tls.pcap").open("wb") as out:
        out.write(wire.pcap([]))
        for number in range(CONNECTIONS):
            connection = capture.connect(wire.SERVER, 443)
            session = peers.connect(connection, NAME)
            for serial in range(number * REQUESTS_EACH, (number + 1) * REQUESTS_EACH):
                start = chance.randrange(len(text) - PROMPT_SIZE)
                secret = "" if serial % PLANT_EVERY else secrets[serial // PLANT_EVERY]
                connection.send(session.sealed(request(text[start:start + PROMPT_SIZE] + secret)), SEGMENT_SIZE)
                session.receive(REPLY)
            connection.close()
            out.write(capture.pcap()[PCAP_HEADER_SIZE:])
            capture.packets.clear()
    (folder / "tls.keys").write_text(peers.keys())
    (folder / "tls.canary").write_text("".join(f"c{n}={secret}\n" for n, secret in enumerate(secrets)))
    (folder / "bench.allow").write_text(TABLE)
    os.sync()


def expect_hits(db: Path) -> None:
    """Each hundredth request holds the next canary, from the first on."""
    with closing(sqlite3.connect(db)) as connection:
        ((requests,),) = connection.execute("SELECT count(*) FROM requests")
        found = {label for (label,) in connection.execute("SELECT canary FROM canary_hits")}
    if not found or found != {f"c{n}" for n in range(min(requests // PLANT_EVERY, CANARIES))}:
        raise RuntimeError(f"in {requests} requests the sensor found {sorted(found)}")


def compare(scores: "Scores", folder: Path, trace: Path, name: str) -> float | None:
    """The sensor's time over tshark's, if that is installed."""
    secret = (trace / "tls.canary").read_text().split()[0].partition("=")[2]
    reading = [SENSOR, "read", trace / "tls.pcap", "--local", wire.HOST, "--allow", trace / "bench.allow",
               "--keylog", trace / "tls.keys"]
    commands = {name: [*reading, "--canary", trace / "tls.canary"], f"{name}, no canaries": reading}
    peer = f"{name}, tshark"
    if shutil.which("tshark"):
        commands[peer] = ["tshark", "-n", "-r", trace / "tls.pcap", "-o", f"tls.keylog_file:{trace}/tls.keys",
                          "--disable-protocol", "json", "-Y", f'http.file_data contains "{secret}"']
        if not subprocess.run(commands[peer], check=True, capture_output=True).stdout:
            raise RuntimeError("tshark did not find the first canary")
    costs = measure(scores, folder, commands)
    expect_hits(folder / name / "egress.db")
    scores.at_most(f"{name}: memory", costs[name].mib, 64, " MiB")
    return costs[name].seconds / costs[peer].seconds if peer in costs else None


def against_tshark(scores: "Scores", folder: Path) -> None:
    trace = Path(os.environ.get("BENCH_TLS_TRACE") or folder).resolve()
    if trace == folder.resolve():
        make_trace(trace)
    if (ratio := compare(scores, folder, trace, "tls")) is None:
        scores.note("tls: time over tshark's", "skipped: tshark is not installed")
        return
    scores.at_most("tls: time over tshark's", ratio, 0.1)
    make_trace(folder, own_sources())
    scores.note("source: time over tshark's", f"{compare(scores, folder, folder.resolve(), 'source'):.2f}")
