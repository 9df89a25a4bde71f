"""Cases on a CPU that need --slow only for their time. Quicker cases reach the same code."""

import re

_MCELIECE = "Classic-McEliece-348864f?"
# By the name of a test, the ids of its costly cases.
_CASES = {
    "nor_with_the_sizes_and_layouts_of_a_scheme": (
        f"(LWE|X25519|Twin|Frodo|Kyber|LightSable|{_MCELIECE}).*-cuda"
        f"|(Twin-ML-KEM|{_MCELIECE})-portable"
    ),
    "known_answers": (
        f"cpu-triton-(?!ML-KEM).*|emulated-(pair|streaming|warp)-({_MCELIECE}|Frodo.*|Twin.*)"
        "|emulated-pair-(HQC|LightSa|Kyber).*|cpu-portable-(FrodoKEM-(976|1344)-.*|LWE-4096)"
    ),
    "a_flipped_bit_gives_the_exact_rejection_secret_in_its_own_row": f"emulated-.*-{_MCELIECE}",
    "scratch_stays_within_the_budget": f".*-offset-({_MCELIECE}|LWE-512)|.*-348864",
    "scratch_and_results_are_wiped_when_a_kernel_fails": "cpu-in chunks-.*-348864",
    "compilation_neither_merges_nor_replays_draws": (
        "cpu-reduce-overhead-(?!ML-KEM).*|cpu-None-(Kyber|LightSable|Frodo|LWE|Twin).*"
    ),
    "10000_exchanges_give_the_accumulated_digest": "(768|1024)-cpu-(portable|composed)",
    "the_failure_probability_is_as_documented": "LWE-(?!512|1024).*",
    "the_digest_of_(random_rows|points_near_zero_and_p)": "emulated-warp",
    "any_batch_in_any_layout": (
        "cpu-triton-(gf2_mul_add|intt_mod|polymul_mod|sha3_256|shake.*|sample_uniform|kpke_[ker].*|tmvp)"
        "|cpu-portable-additive_fft.*|emulated-warp-x25519.*"
    ),
    "matches_the_reference": "cpu-triton-(gf2_mul_add|sample_uniform)",
    "messages_and_digests_of_every_length_around_a_block": ".*-cpu-triton",
    "a_long_message_at_every_alignment|a_message_of_several_long_parts_.*": "cpu-triton",
    "one_large_coefficient_is_found_at_every_position": "4095-cpu-triton",
    "every_size_with_its_smallest_and_largest_prime": "cpu-triton-(128|512|2048)",
    "an_exported_program_reloads_with_a_dynamic_batch": "ops-True",
    "extreme_values_do_not_overflow": (
        "cpu-triton-(gf2_mul.*|matmul_mod|polymul_mod|sha.*|prf|sample_uniform|syndrome|tmvp)"
    ),
}
_OWN = re.compile("|".join(rf"test_(?:{test})\[(?:{cases})\]" for test, cases in _CASES.items()))
# In the contract suite, these get their known answers alone.
_SIMILAR_SETS = "Kyber(768|1024)|FireSaber|(Fire)?Sable|HQC-[35]-v5.1|FrodoKEM-640-AES"
_REPEATS = re.compile(rf"\[cpu-portable-|[\[-]({_SIMILAR_SETS})[\]-]")


def is_costly(item):
    if item.get_closest_marker("cuda"):
        return False
    in_contract = item.path.parent.name == "contract" and "known_answer" not in item.name
    return bool(_OWN.fullmatch(item.name) or (in_contract and _REPEATS.search(item.name)))
