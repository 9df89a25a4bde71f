"""What the contract suite must be told about each scheme. All else comes from the scheme itself."""

from typing import NamedTuple

from . import hybrid


class Facts(NamedTuple):
    family: str
    ops: tuple  # Those whose methods change how it runs.
    sizes: tuple  # Of the public key, secret key, ciphertext and shared secret.
    status: str
    keygen_draws: tuple  # How NIST's generator is asked for the seed.
    ciphertext_cuts: tuple  # Where a part of the ciphertext starts, other than the first.
    spoilers: dict  # For each field that has a check, how to make a row fail it.
    first: str  # SHA-256 of the first record of NIST's procedure.
    all: str  # And of all 100, where that is published.
    salt_bytes: int = 0  # The end of the encapsulation seed, if that is drawn by itself.
    header: str = ""  # If given, `all` is of a whole file that starts so.
    code: tuple = ()  # The n and t of a scheme whose official code draws attempts, not a seed.
    ignores_top_bit: bool = False  # Whether the secret is the same if the ciphertext's last flips.
    slow: bool = False  # Whether most tests take it only with --slow.
    huge: bool = False  # Whether only a GPU is quick enough for it.


def overflow_coefficient(public_key):
    public_key[..., 3:5] = 0xFF


def change_stored_hash(secret_key):
    secret_key[..., -33] ^= 1


def module_lattice(k, family, first, all):
    u = {2: 640, 3: 960, 4: 1408}[k]
    sizes = (384 * k + 32, 768 * k + 96, u + (160 if k == 4 else 128), 32)
    if family == "kyber":
        return Facts(
            family, ("kpke_keygen", "sha3_512"), sizes, "legacy", (32, 32), (u,), {}, first, all
        )
    spoilers = {"public_key": overflow_coefficient, "secret_key": change_stored_hash}
    return Facts(
        family, ("kpke_keygen", "sha3_512"), sizes, "standard", (64,), (u,), spoilers, first, all
    )


def zero_the_point(rows):
    rows[..., -32:] = 0


def change_hash_before_scalar(secret_key):
    change_stored_hash(secret_key[..., :-32])


def with_x25519(status, secret_key, shared_secret, seed, first, all):
    spoilers = {"public_key": overflow_coefficient, "ciphertext": zero_the_point}
    if secret_key > 32:
        spoilers["secret_key"] = change_hash_before_scalar
    sizes, used = (1216, secret_key, 1120, shared_secret), ("kpke_keygen", "sha3_512", "x25519")
    facts = Facts("hybrid", used, sizes, status, (seed,), (960, 1088), spoilers, first, all)
    return facts._replace(ignores_top_bit=shared_secret > 32)


def rounding(family, sizes, first, all):
    status = "legacy" if family == "saber" else "research"
    cuts = (sizes[0] - 32,)
    return Facts(
        family, ("saber_keygen", "shake128"), (*sizes, 32), status, (32,) * 3, cuts, {}, first, all
    )


def set_spare_bit(rows):
    rows[..., -1] |= 0x80


def quasi_cyclic(level, public_key, ciphertext, first, all):
    sizes, cuts = (public_key, 32, ciphertext, 32), (public_key - 32, ciphertext - 16)
    spoilers = {"public_key": set_spare_bit}
    used, header = ("gf2_mul_add", "shake256"), f"# HQC-{level}\n\n"
    return Facts("hqc", used, sizes, "pre-standard", (32,), cuts, spoilers, first, all, 16, header)


def goppa(n, t, sizes, plain, f):
    status = "legacy" if n == 3488 else "standard"
    spoilers = dict.fromkeys(("public_key", "ciphertext") * (t == 119), set_spare_bit)
    facts = Facts(
        "mceliece", ("syndrome", "shake256"), (*sizes, 32), status, (32,), (), spoilers, "", ""
    )
    return {
        f"Classic-McEliece-{n}{t}": facts._replace(first=plain, code=(n, t), slow=True),
        f"Classic-McEliece-{n}{t}f": facts._replace(first=f, code=(n, t), slow=n > 3488),
    }


def frodo(n, form, first, all):
    size, bits = {640: (16, 15), 976: (24, 16), 1344: (32, 16)}[n]
    pk, cuts = 16 + bits * n, (bits * n, bits * (n + 8))
    sizes, draws = (pk, pk + 16 * n + 2 * size, cuts[1] + 2 * size, size), (3 * size + 16,)
    used = ("expand_matmul", "matmul_mod", "shake128")
    status = "legacy" if n == 640 else "standard"
    facts = Facts("frodo", used, sizes, status, draws, cuts, {}, first, all, slow=n > 640)
    return {f"FrodoKEM-{n}-{form}": facts}


def overflow_residue(rows):
    rows[..., -48:-42] = 0xFF


def plain_lwe(n, bits, first):
    pk, used = n // 8 * bits + 32, ("expand_matmul", "matmul_mod")
    sizes, cuts = (pk, pk + 64, 32 * bits * (n + 1), 32), (32 * bits * n,)
    spoilers = dict.fromkeys(("public_key", "secret_key", "ciphertext"), overflow_residue)
    facts = Facts("lwe", used, sizes, "research", (32,), cuts, spoilers, first, "")
    return {f"LWE-{n}": facts._replace(slow=n > 512, huge=n > 4096)}


# LWE's digests are torchpqc's own: the CPU and the GPU agree on all, and the reference up to 4096.
# So are the hybrids', from the reference. test_hybrid.py has those that others agree on.
# HQC's digests are of its team's files. The rest are those that liboqs publishes or published.
# Saber's of all records are from its team's files, and Sable's from its authors' code,
# github.com/josebmera/scabbard at 4b2b5de.
SHIPPED = {
    "ML-KEM-512": module_lattice(
        2,
        "mlkem",
        "c70041a761e01cd6426fa60e9fd6a4412c2be817386c8d0f3334898082512782",
        "74b470e797cbdbd589a31d387d36c72aad5033446ab5159bf4014c24652b1173",
    ),
    "ML-KEM-768": module_lattice(
        3,
        "mlkem",
        "5352539586b6c3df58be6158a6250aeff402bd73060b0a3de68850ac074c17c3",
        "e5d6911117c708d8342702db222f66bef5ac5b0314fb8bc36eb22a536c9b34fb",
    ),
    "ML-KEM-1024": module_lattice(
        4,
        "mlkem",
        "f580d851e5fb27e6876e5e203fa18be4cdbfd49e05d48fec3d3992c8f43a13e6",
        "81d1ae0468f62154885b6f2a293c0eb48f9339645357a88bbbc186c57ab0ace0",
    ),
    "Kyber512": module_lattice(
        2,
        "kyber",
        "bb0481d3325d828817900b709d23917cefbc10026fc857f098979451f67bb0ca",
        "0435224d77cc89bf77b82aa82af254b62f25d24e18c44dcd0aa9473cde97217a",
    ),
    "Kyber768": module_lattice(
        3,
        "kyber",
        "89e82a5bf2d4ddb2c6444e10409e6d9ca65dafbca67d1a0db2c9b54920a29172",
        "b3a12005fe1ce49f5df510aea6a56bfa4bdc2d3d706afb0361d70dc88188a2a6",
    ),
    "Kyber1024": module_lattice(
        4,
        "kyber",
        "5afcf2a568ad32d49b55105b032af1850f03f3888ff9e2a72f4059c58e968f60",
        "b72b97eb9270d76f2c7a8a0b03022c81c879af9e247abff52405127d77dd3a46",
    ),
    "X25519MLKEM768": with_x25519(
        "standard",
        2432,
        64,
        96,
        "b47e16a0a0ce0ee1ecb4ac0e3457a5f98324117635aa308e5dbf717a2db56a67",
        "5f65c2a1ed088224b1665ef39dc63063b197ccafa77de14beca9f903d2077a96",
    ),
    "X-Wing": with_x25519(
        "pre-standard",
        32,
        32,
        32,
        "b3bc423e2aea12aca26395428d99a6449a6104fa4f0213f36130163a076e398e",
        "3c683ad5ee76c03913cf07f6e13de1adc7c9d13cc8d16e9490b0ce262d032dca",
    ),
    "LightSaber": rounding(
        "saber",
        (672, 1568, 736),
        "dc2233ae221cfabbb1db5ab1a76c93967d37de9f87a8092561f95ab28eff6061",
        "cada342810f6a9c3458946c1e9a597de2cd24d2917b1a9470134dfc69203bd3f",
    ),
    "Saber": rounding(
        "saber",
        (992, 2304, 1088),
        "c9e2c16f41f162c607a1d5704107159e5e12713b9bb8c356b1d68b216e79096e",
        "fd4245143bb26dc0f5b5fa1dc291b1cd5db24f66d2001c28e6d1b35a5ae90067",
    ),
    "FireSaber": rounding(
        "saber",
        (1312, 3040, 1472),
        "937d9b2e139112e13d4093a6afe715deff476e4d578208b9e8e1809de43835cd",
        "6e4d64ff9e509606e893fef8ad3b23b79937b7fd1f6de475e6ae81325d440e92",
    ),
    "LightSable": rounding(
        "sable",
        (608, 800, 672),
        "719c04d8bb9d7e50bc0622c41a9b5750c8c5dd5f084b23f600e1c3b9e5afb88e",
        "f74489b50cdc72df0e2cfe6fbd6f655498f964ccd94145d69a65e52d6d4bee86",
    ),
    "Sable": rounding(
        "sable",
        (896, 1152, 1024),
        "6fb26012296628e5e52551a393ab3afe3d913c43a7967997db874784083e1e83",
        "4a106f6833bda7c487378e66943b78f7113ac35a60957675e8ba987eed6ff285",
    ),
    "FireSable": rounding(
        "sable",
        (1312, 1632, 1376),
        "c8a28efb47af5fc11230922776a30ca3a9e30f95f8ded56c31277a665eccf45d",
        "a8bfd55e016b7d3007e079605e459e546679d510a6c3fd66201ef4f2fd38cd09",
    ),
    "HQC-1-v5.1": quasi_cyclic(
        1,
        2241,
        4433,
        "e06a2111c37e22b4fe7268f99f7e10df7dec755326800da19a5b4a4fc513ee62",
        "c3f6ce304a00685e3aa356ef7cd81dbb35d985a1ff7123610bed9582e3638c1e",
    ),
    "HQC-3-v5.1": quasi_cyclic(
        3,
        4514,
        8978,
        "20f8ae4ba7c449b6e1941df1efb3e8659dcff1cfedbae0c1287fef1ce79de3b2",
        "7dcb2b670d1e108c0d7dc0c88b466c63c121de5ac4f96fd2e868c7040065a4ff",
    ),
    "HQC-5-v5.1": quasi_cyclic(
        5,
        7237,
        14421,
        "80fddaba6f95e1ed6ca1b155e5808fee6da1fafdff8d442af8155f548c833c71",
        "e5066df4ec3dbe012d60a4a66ce5e0c2f1996d11af8a8eb66333f15b51095edb",
    ),
    **goppa(
        3488,
        64,
        (261120, 6492, 96),
        "6f0f50626df15ce403c0c1d5f91648245282afebcac90e5db3595ce9b20b1817",
        "9b17b21becc1d3acf9df0a6d87875790259c075abeb50f97ea254c8d29395a41",
    ),
    **goppa(
        4608,
        96,
        (524160, 13608, 156),
        "03124a66e44aea18a3c1fcd63be22f2217ec5514b7d84166b1da71094c251769",
        "a027478ab01849de3d492176ea95c071110bcb8f7e4e6afa136a30cd1a1f6074",
    ),
    **goppa(
        6688,
        128,
        (1044992, 13932, 208),
        "4c825bf86378d76b197caca6f957942c0cc98b50ce4a6b26cad6efa25d1d20c6",
        "1fa84d1abd8ef104cdcf75277ca4399475945e97087dde3183a09415e1d61987",
    ),
    **goppa(
        6960,
        119,
        (1047319, 13948, 194),
        "8feea532732502134b7965fd495e6618b09f0b4747c2d94b29a85a90a0b6cc8a",
        "9a586a40d1af4819efb3f7343a05c260bd27d7e5d450945fee0ace5593761c3b",
    ),
    **goppa(
        8192,
        128,
        (1357824, 14120, 208),
        "cbe9b802465df7a7b3a59a08d3bd3ea603b6277532c15f89418b8d0d6508ee24",
        "f497b217022465568f0ed6c7987c462b74ba2d3e39f963ac357436c727ed9bdb",
    ),
    **frodo(
        640,
        "SHAKE",
        "ceaa59032f4faa06a9d0040802282a391a3e6d91ffb17ce960eab7e988232299",
        "fa106539a52e6471e53fcebf4d1405dc57c37abd55673d9de169cb7af56ba993",
    ),
    **frodo(
        640,
        "AES",
        "8ce8c56597888db8bebc27854a48444c504bdecf80599e11d03372f582adb900",
        "4be710122f3e086e3c74e05e10e1bffa216b96b8cc827ecadf75bd9ed12a613b",
    ),
    **frodo(
        976,
        "SHAKE",
        "4699638b07d1831a4c90719c8c5a2112d48fedc8a997ee2f2b52038fc1dde6f2",
        "57a952206ee7058482b5490b8f18c5e6ac43d6ffc416639e4dcf8926f1f8ed9c",
    ),
    **frodo(
        976,
        "AES",
        "b0a421f4a94706bb1b124cc7d8acaffe194731f6c3d76a378c078749626fe47d",
        "6b3a1dd645c74095dc79dcde524bf5596c761ae1f2dbefdf3a1df55700461107",
    ),
    **frodo(
        1344,
        "SHAKE",
        "d0c10bc93644a079e22dfe0d96870f0c009c19ce602def4abc70c9fbc3546820",
        "68f8cc3c39c631a0b8652c6071d49aebb6cb7ec1b49ee94b24270a4b8c3e0033",
    ),
    **frodo(
        1344,
        "AES",
        "181fd24bb8f6b0ceb753f377e84ef8c6c376ac195ea0e6de432f20a89048527a",
        "fddacddcae214d7c578ca311abe692bd0e6234fbf45fe9bcd5aa9867a7eebd5b",
    ),
    **plain_lwe(512, 12, "58482e6ebc8b74f7337c7fcabb221234cac9e8ce5c08f96919bf907c5c602b82"),
    **plain_lwe(1024, 14, "f5cb809ddd9991559368cd8e10efa44dd071a2883ec50ba1b13f5670c3ada254"),
    **plain_lwe(2048, 14, "00ad1cf4d29deba99e3d6673d0c62147a3e0709d2950cea1903d53492ce0db78"),
    **plain_lwe(4096, 14, "6c8e6fac35deb1ec86f1d3222caea48c93e33346e64b26c57ae93d9e088f1490"),
    **plain_lwe(8192, 17, "7fa553c156bfbcbdf4f529975122cd45dc8595394f0771d801c9ef0dd3bf7041"),
    **plain_lwe(16384, 17, "7f768b34fcb34bc321d773565f3814845bc5215b3cb06ff89cb6fc5798dab645"),
    **plain_lwe(32768, 17, "3a7d601945ad29802722de21f90b29fcb255e5e36474dc42c4b8c461e6ef42c7"),
    **plain_lwe(65536, 17, "06b0ab764c3a4718bd75e0aefbbec404b2d6d1469811a53c98c03890f1e80c81"),
    **plain_lwe(131072, 17, "322232a379c5c9ace5975748f3fdaf17bacc4b0b71366566e0c8179b8e933e1c"),
}

# Its digests are those of its reference.
FACTS = SHIPPED | {
    hybrid.NAME: SHIPPED["ML-KEM-512"]._replace(
        family="hybrid",
        sizes=(1984, 4032, 1856, 32),
        status="research",
        keygen_draws=(64, 64),
        ciphertext_cuts=(640, 768, 1728),
        first="6a91320dfc118a2814c7add0f775cccd20044d54cdb3880e5447a30040a5b760",
        all="a751dc30fed50dcf790a345408f44df985451f4761c8147243489662a8db1391",
    )
}
