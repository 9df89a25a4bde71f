"""A gateway that answers X25519MLKEM768 key shares in batches, within a latency budget.

A client sends a public key, and gets a ciphertext and proof that the gateway has the same secret.
The group's secret is safe to use only once it is hashed with both shares, as TLS does and as
`proof` does here. Nobody is authenticated: a real protocol adds that.

Needs `cryptography`, for the clients.
"""

import asyncio
import hmac
from contextlib import closing, suppress

import torch
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

import torchpqc

KEM = torchpqc.kem("X25519MLKEM768")
HOST = "127.0.0.1"

Answer = tuple[bytes, bytes] | None  # A secret and its ciphertext, or None for a bad key.


def proof(secret: bytes, share: bytes, ciphertext: bytes) -> bytes:
    return hmac.digest(secret, b"gateway proof" + share + ciphertext, "sha256")


class Gateway:
    """A share waits for company for `budget` seconds at most, or until the device is free."""

    def __init__(
        self, device: str, budget: float = 0.005, max_batch: int = 4096, patience: float = 5.0
    ) -> None:
        self.device, self.budget = device, budget
        self.max_batch, self.patience = max_batch, patience
        self.queue: asyncio.Queue[tuple[float, bytes, asyncio.Future[Answer]]] = asyncio.Queue()
        self.batch_sizes: list[int] = []

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """One connection. Only whole shares join a batch, so a slow client holds up no other."""
        loop = asyncio.get_running_loop()
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError, TimeoutError):
            share = await asyncio.wait_for(reader.readexactly(KEM.public_key_bytes), self.patience)
            future: asyncio.Future[Answer] = loop.create_future()
            self.queue.put_nowait((loop.time(), share, future))
            if answer := await future:
                secret, ciphertext = answer
                writer.write(ciphertext + proof(secret, share, ciphertext))

    async def run_batches(self) -> None:
        while True:
            batch = [await self.queue.get()]
            with suppress(TimeoutError):
                async with asyncio.timeout_at(batch[0][0] + self.budget):  # The oldest sets it.
                    while len(batch) < self.max_batch:
                        batch.append(await self.queue.get())
            self.batch_sizes.append(len(batch))
            # In a thread, so that the next batch gathers meanwhile.
            answers = await asyncio.to_thread(self.encapsulate, [share for _, share, _ in batch])
            for (_, _, future), answer in zip(batch, answers, strict=True):
                if not future.cancelled():
                    future.set_result(answer)

    def encapsulate(self, shares: list[bytes]) -> list[Answer]:
        public_key = torchpqc.from_bytes(shares, self.device)
        # By default one bad key raises for the whole batch. Take a verdict for each row instead.
        ok = KEM.check_public_key(public_key)
        secret, ciphertext = KEM.encapsulate(public_key, check=False)
        answers = zip(torchpqc.to_bytes(secret), torchpqc.to_bytes(ciphertext), strict=True)
        secret.zero_()
        return [answer if good else None for answer, good in zip(answers, ok.tolist(), strict=True)]


async def request(port: int, share: bytes, *, stall: bool = False) -> bytes:
    """Sends a share, and gives all that the gateway says before it hangs up."""
    reader, writer = await asyncio.open_connection(HOST, port)
    with closing(writer):
        writer.write(share)
        if not stall:
            writer.write_eof()
        return await reader.read()


async def client(port: int) -> bool:
    """Whether an exchange succeeds. The client's side is all `cryptography`."""
    lattice, curve = MLKEM768PrivateKey.generate(), X25519PrivateKey.generate()
    share = lattice.public_key().public_bytes_raw() + curve.public_key().public_bytes_raw()
    if not (reply := await request(port, share)):
        return False
    ciphertext, received = reply[:-32], reply[-32:]
    point = X25519PublicKey.from_public_bytes(ciphertext[-32:])
    secret = lattice.decapsulate(ciphertext[:-32]) + curve.exchange(point)
    return hmac.compare_digest(received, proof(secret, share, ciphertext))


async def main(device: str, clients: int = 200) -> None:
    gateway = Gateway(device, patience=2.0)
    gateway.encapsulate([bytes(KEM.public_key_bytes)])  # The first call is slow: spare the clients.
    server = await asyncio.start_server(gateway.serve, HOST, 0, backlog=1024)
    port = server.sockets[0].getsockname()[1]
    async with server, asyncio.TaskGroup() as tasks:  # If the batches fail, so does the gateway.
        batches = tasks.create_task(gateway.run_batches())
        replies = asyncio.gather(
            request(port, b"\xff" * KEM.public_key_bytes),  # Fails the modulus check.
            request(port, bytes(KEM.public_key_bytes)),  # Its point has low order.
            request(port, b"too short"),
            request(port, b"too slow", stall=True),
        )
        agreed = await asyncio.gather(*(client(port) for _ in range(clients)))
        refused = (await replies).count(b"")
        batches.cancel()
    print(f"{sum(agreed)} of {clients} clients agreed on a secret, {refused} of 4 bad ones refused")
    print(f"batches on {device}: {gateway.batch_sizes}")


if __name__ == "__main__":
    asyncio.run(main("cuda" if torch.cuda.is_available() else "cpu"))
